"""A training table, understood: its target, its typed features, and what the user should know of both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.api.errors import UserError, listed, unknown_name
from workbench.data.cells import decimal_mark, is_missing, to_numbers
from workbench.data.reading import Source, name_of, read_cells
from workbench.data.schema import Schema, infer_schema
from workbench.data.target import Label, Target, choose_column, infer_target, is_labelled

FEWEST_ROWS = 10
RARE_CLASS_ROWS = 5


@dataclass(frozen=True)
class Dataset:
    table: pd.DataFrame
    y: np.ndarray
    schema: Schema
    target: Target
    reasons: dict[str, str]  # why the "target" and the "task" were chosen
    warnings: list[str]


def read_dataset(
    source: Source,
    *,
    target: str | None = None,
    task: str | None = None,
    positive: Label | None = None,
    drop: Sequence[str] = (),
) -> Dataset:
    cells, where = read_cells(source), name_of(source)
    if cells.empty:
        raise UserError(f"The table in {where} is empty: it has no rows to learn from.")
    from_file = not isinstance(source, pd.DataFrame)
    decimal = decimal_mark(cells[name] for name in cells) or "."
    if from_file:
        _refuse_missing_header(cells, decimal, where)
    for name in drop:
        if name not in cells:
            raise unknown_name("column", name, cells.columns, where)
    cells = cells.drop(columns=[name for name in drop if name != target])
    if len(cells.columns) < 2:
        raise UserError(f"A search needs a target and at least one other column, but {where} has too few.")
    name, why_column = choose_column(cells, target, where)
    cells, warnings = _usable_rows(cells, name, decimal, where)
    found, why_kind = infer_target(cells[name], decimal, kind=task, positive=positive, from_file=from_file)
    if positive is not None and found.kind != "binary":
        raise UserError(f"--positive is for two classes, but this is a {found.kind} task.")
    y = found.encode(cells[name], decimal)
    schema, left_out = infer_schema(cells.drop(columns=name), decimal)
    by_reason = [
        f"Left out {listed(column for column in left_out if left_out[column] == reason)}: {reason}."
        for reason in dict.fromkeys(left_out.values())
    ]
    if not schema.columns:
        raise UserError(f"No column of {where} can help to predict {name!r}. {' '.join(by_reason)}")
    table, lost_cells = schema.apply(cells, where)
    warnings += by_reason + lost_cells + _rare_classes(found, y)
    return Dataset(table, y, schema, found, {"target": why_column, "task": why_kind}, warnings)


def _usable_rows(cells: pd.DataFrame, target: str, decimal: str, where: str) -> tuple[pd.DataFrame, list[str]]:
    warnings = []
    if _ends_with_totals(cells):
        cells = cells.iloc[:-1]
        warnings.append("Left out the last row: it holds the totals of the others.")
    labelled = is_labelled(cells[target], decimal)
    if not labelled.all():
        warnings.append(f"Left out {(~labelled).sum():,} of {len(cells):,} rows: their {target!r} is blank.")
    if labelled.sum() < FEWEST_ROWS:
        raise UserError(
            f"A search needs at least {FEWEST_ROWS} rows with a value for {target!r}, but {where} has {labelled.sum()}."
        )
    return cells[labelled.to_numpy()].reset_index(drop=True), warnings


def _ends_with_totals(cells: pd.DataFrame) -> bool:
    """Whether the last row says so, where no other row does."""
    for name, last in cells.iloc[-1].items():
        if str(last).lower().rstrip(":") in ("total", "totals", "grand total", "sum"):
            return (cells[name] == last).sum() == 1
    return False


def _refuse_missing_header(cells: pd.DataFrame, decimal: str, where: str) -> None:
    names = pd.Series(cells.columns, dtype="str")
    numbers = to_numbers(names, decimal)
    is_numbering = (numbers.diff().dropna() == 1).all() and numbers.count() > 1
    if numbers.isna().all() or is_numbering:
        return
    others = names[numbers.isna() & ~is_missing(names) & ~names.str.startswith("Unnamed: ")]
    # A name is like its column's values if it is one of them, or is laid out as they are (a date, a code).
    if all((_outline(cells[name]) == _outline(pd.Series([name]))[0]).any() for name in others):
        raise UserError(
            f"{where} seems to have no header: its first row ({listed(names, 4)}) looks like data. "
            "Add a row of column names."
        )


def _outline(text: pd.Series) -> pd.Series:
    return text.str.replace("[0-9]+", "0", regex=True)


def _rare_classes(target: Target, y: np.ndarray) -> list[str]:
    sizes = np.bincount(y).tolist() if target.classes else []
    rare = [label for label, size in zip(target.classes, sizes, strict=True) if size < RARE_CLASS_ROWS]
    return [f"Classes with under {RARE_CLASS_ROWS} rows can hardly be learnt: {listed(rare)}."] if rare else []
