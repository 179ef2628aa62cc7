"""Each column's type: found once from the whole training column, then applied to any table."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from workbench.api.errors import UserError, listed
from workbench.data.cells import date_layouts, decimal_mark, is_missing, to_booleans, to_dates, to_numbers
from workbench.data.reading import as_text, is_blank, is_text

READABLE_SHARE = 0.9  # of a column's cells, for it to count as numbers or dates
LARGEST_NUMBER = 1e30  # learners work in single precision
IDENTIFIER = re.compile(r"(?i:(.*[ _.-])?(id|index)|unnamed: \d+)|.*[a-z](Id|ID)")


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # "number", "boolean", "category" or "date"
    levels: list[str] = field(default_factory=list)
    layout: str = ""  # a date's format

    def read(self, cells: pd.Series, decimal: str) -> pd.Series:
        if self.kind == "category":
            return pd.Series(pd.Categorical.from_codes(self._codes(cells), self.levels), cells.index)
        if self.kind == "date":
            return to_dates(cells, self.layout).fillna(to_dates(cells, "ISO8601"))
        numbers = to_booleans(cells) if self.kind == "boolean" else to_numbers(cells, decimal)
        return numbers.where(numbers.abs() < LARGEST_NUMBER)

    def _codes(self, cells: pd.Series) -> np.ndarray:
        codes = {level: code for code, level in enumerate(self.levels)}
        if cells.dtype.kind in "iuf":  # whoever made the frame turned 007 into 7
            codes = {level.lstrip("0") or "0": code for level, code in codes.items()} | codes
        return as_text(cells).map(codes).fillna(-1).to_numpy(int)


@dataclass(frozen=True)
class Schema:
    columns: list[Column]
    decimal: str

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls([Column(**column) for column in saved["columns"]], saved["decimal"])

    def apply(self, cells: pd.DataFrame, source: str) -> tuple[pd.DataFrame, list[str]]:
        """The typed table, and a warning for each column in which cells were lost."""
        if absent := [column.name for column in self.columns if column.name not in cells]:
            raise UserError(f"The model needs columns that {source} lacks: {listed(absent, len(absent))}.")
        numeric = (cells[column.name] for column in self.columns if column.kind == "number")
        decimal = decimal_mark(numeric) or self.decimal
        typed, warnings = {}, []
        for column in self.columns:
            given = cells[column.name].reset_index(drop=True)
            typed[column.name] = column.read(given, decimal)
            lost = given[typed[column.name].isna()]
            if len(lost) and len(lost := lost[~is_missing(lost)]):
                cause = "not seen in training" if column.kind == "category" else f"not a usable {column.kind}"
                warnings.append(
                    f"Column {column.name!r}: {len(lost):,} of {len(given):,} cells count as missing, being "
                    f"{cause} ({listed(as_text(lost).unique(), 3)})."
                )
        return pd.DataFrame(typed), warnings


def infer_schema(cells: pd.DataFrame, decimal: str) -> tuple[Schema, dict[str, str]]:
    """The schema, and why each of the other columns is left out."""
    columns, left_out = [], {}
    for name in cells:
        column = _infer_column(name, cells[name], decimal)
        if reason := _why_useless(column, column.read(cells[name], decimal)):
            left_out[name] = reason
        else:
            columns.append(column)
    return Schema(columns, decimal), left_out


def _infer_column(name: str, cells: pd.Series, decimal: str) -> Column:
    if cells.dtype.kind == "M":
        return Column(name, "date", layout="ISO8601")
    if cells.dtype.kind in "biuf":
        return Column(name, "boolean" if cells.dtype.kind == "b" else "number")
    if is_text(cells) and len(present := cells[~is_missing(cells)]):
        is_code = present.str.fullmatch("0[0-9]+").any()
        if not is_code and to_numbers(present, decimal).notna().mean() >= READABLE_SHARE:
            return Column(name, "number")
        if _is_boolean(present):
            return Column(name, "boolean")
        if layout := _date_layout(name, present):
            return Column(name, "date", layout=layout)
    return Column(name, "category", levels=sorted(as_text(cells[~is_blank(cells)]).unique()))


def _is_boolean(present: pd.Series) -> bool:
    spellings = pd.Series(present.str.lower().unique(), dtype="str")
    # Single letters are booleans only as a pair: F, N and T are as likely to be three categories.
    letters = set(spellings[spellings.str.len() == 1]) - {"0", "1"}
    return to_booleans(spellings).notna().all() and (letters <= {"t", "f"} or letters <= {"y", "n"})


def _date_layout(name: str, present: pd.Series) -> str | None:
    readings = {layout: to_dates(present, layout) for layout in date_layouts(present)}
    shares = {layout: dates.notna().mean() for layout, dates in readings.items()}
    best = [layout for layout, share in shares.items() if share >= max(READABLE_SHARE, *shares.values())]
    if len(best) > 1 and (differs := readings[best[0]].ne(readings[best[1]]) & readings[best[0]].notna()).any():
        raise UserError(
            f"The dates in column {name!r}, such as {present[differs].iloc[0]!r}, could have the day or the "
            "month first. Write them as YYYY-MM-DD, or leave the column out with --drop."
        )
    return best[0] if best else None


def _why_useless(column: Column, values: pd.Series) -> str | None:
    distinct, present = values.nunique(), values.count()
    if distinct == 0:
        return "it is empty"
    if distinct == 1 and present == len(values):
        return "it never varies"
    if column.kind == "category" and present >= 20 and distinct > 0.95 * present:
        return "nearly every value is different, as in an identifier or free text"
    is_serial = column.kind == "number" and distinct == len(values) and (values % 1 == 0).all()
    return "it is an identifier" if is_serial and IDENTIFIER.fullmatch(column.name) else None
