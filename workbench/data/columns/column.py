"""A column's type, and reading cells as that type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from workbench.api.errors import listed
from workbench.data.cells import (
    SHORTHAND,
    TEXT,
    as_text,
    each,
    is_missing,
    is_text,
    plain_spelling,
    to_booleans,
    to_numbers,
)
from workbench.data.columns.dates import Orders, orders_of, to_dates, with_orders
from workbench.data.sampling import sample

Values: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray  # a column's cells, once they have its type

KINDS = ("number", "boolean", "category", "date", "text")
JUDGED_ROWS = 20_000
UNLUCKY = 9  # of as many fresh rows as training had, two lie outside its range on average, and rarely this many
LARGEST_NUMBER = 1e30  # learners work in single precision


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    levels: list[str] = field(default_factory=list)
    layout: str = ""  # a date's format, or a number's decimal mark where that is not the file's
    unit: str = ""  # written after each number
    is_percent: bool = False
    is_duration: bool = False
    zone: str | None = None  # of a date's training times, or "" if they had none. Format 1 did not record it
    usual: list[float] = field(default_factory=list, compare=False)  # see `usual_range`

    def read(self, cells: pd.Series, decimal: str = ".", orders: Orders | None = None) -> Values:
        """Read cells as the column's type. The mark and the orders are those that these cells are written with."""
        if self.kind == "category":
            codes = each(cells, self._code_of_number if cells.dtype.kind in "iuf" else self._code, np.int32)
            return pd.Categorical.from_codes(codes, dtype=self._dtype, validate=False)
        if self.kind == "text":
            return as_text(cells).array
        if self.kind == "date":
            orders = orders or orders_of(self.layout)
            return to_dates(cells, with_orders(self.layout, orders), orders, self.zone).array
        if self.kind == "number" and isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
            return usable(cells.to_numpy(float))  # for one row, another series would take longer than all the rest
        numbers = to_booleans(cells) if self.kind == "boolean" else to_numbers(self.without_unit(cells), decimal)
        return usable(numbers.to_numpy())

    def without_unit(self, cells: pd.Series) -> pd.Series:
        if not self.unit or not is_text(cells):
            return cells
        bare = cells.str.removesuffix(self.unit).str.rstrip()
        return bare.mask(bare.str.contains(SHORTHAND), cells + "?")  # 5k beside 19 M is on another scale

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @cached_property
    def _dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(pd.Index(self.levels, dtype=TEXT))

    @cached_property
    def _code(self) -> Callable[[str], int]:
        exact = {level: code for code, level in enumerate(self.levels)}
        plain = {plain_spelling(level): code for level, code in exact.items()}
        return lambda cell: exact[cell] if cell in exact else plain.get(plain_spelling(cell), -1)

    @cached_property
    def _code_of_number(self) -> Callable[[str], int]:
        """Finds a level by its number too, since whoever made the frame turned 007 into 7."""
        bare = {level.lstrip("0") or "0": code for code, level in enumerate(self.levels)}

        def code_of(cell: str) -> int:
            code = self._code(cell)
            return code if code >= 0 else bare.get(cell, -1)

        return code_of


def usable(numbers: np.ndarray) -> np.ndarray:
    return np.where(np.abs(numbers) < LARGEST_NUMBER, numbers, np.nan)


def usual_range(numbers: np.ndarray) -> list[float]:
    """The bounds beyond which a number is far from all those of training, and the most of like rows to expect there.

    A longer tail gets a wider margin. The bounds are round numbers, so that they give no row's value away.
    """
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return []
    lowest, highest = known.min(), known.max()
    judged = known[sample(len(known), JUDGED_ROWS)] if len(known) > JUDGED_ROWS else known
    low, high = np.quantile(judged, [0.01, 0.99])
    margin = max((highest - lowest) / 100, (high - low) / 10, 1e-6 * abs(highest), 1e-30)
    step = 10 ** np.floor(np.log10(margin))
    below = lowest - (low - lowest) - margin
    above = highest + (highest - high) + margin
    return [float(np.floor(below / step) * step), float(np.ceil(above / step) * step), UNLUCKY / (len(known) + UNLUCKY)]


def lost_cells(given: pd.Series, typed: Values) -> pd.Series:
    """The cells that held something, and are now missing."""
    gaps = pd.isna(typed)
    if not gaps.any():
        return _NO_CELLS
    lost = given[gaps]
    missing = is_missing(lost)
    return _NO_CELLS if missing.all() else as_text(lost[~missing])


def loss_warning(column: Column, lost: int, rows: int, examples: Sequence[str]) -> str:
    cause = "not seen in training" if column.kind == "category" else f"not a usable {column.kind}"
    shown = listed(example[:40] for example in examples[:3])
    return f"Column {column.name!r}: {lost:,} of {rows:,} cells count as missing: {cause} ({shown})."


_NO_CELLS = pd.Series([], dtype=TEXT)
