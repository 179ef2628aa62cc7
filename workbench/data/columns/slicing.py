"""Cutting a column into a few groups of rows: its levels, ranges of its numbers, or periods."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from workbench.api.errors import UserError
from workbench.data.cells import as_text
from workbench.data.columns.inference import infer_column
from workbench.data.files.dialect import Dialect

MOST_SLICES = 16
MOST_UNUSED = 100  # columns whose slices a run keeps, though its model does not use them
RANGES = (4, 8)  # the fewest and the most
ROWS_A_RANGE = 100
PERIODS = ("h", "D", "W", "M", "Q", "Y")


@dataclass(frozen=True)
class Slices:
    codes: np.ndarray  # each row's place among the labels
    labels: list[str]

    @classmethod
    def of(cls, values: pd.Series) -> Self:
        """Slice a typed column. The last slice is that of the blanks."""
        codes, labels = _sliced(_periods(values) if values.dtype.kind == "M" and values.notna().any() else values)
        return cls(np.where(values.isna(), len(labels), codes).astype(np.int8), [*labels, "(blank)"])

    def take(self, rows: np.ndarray) -> "Slices":
        return Slices(self.codes[rows], self.labels)


def slices_of_cells(cells: pd.Series, decimal: str, dialect: Dialect) -> Slices | None:
    """Slice a column that has no type yet. Identifiers, free text and ambiguous cells make no groups."""
    with suppress(UserError):
        column, values = infer_column(cells, decimal, dialect)
        if column.kind == "boolean":
            values = _spelt_booleans(values, cells)
        return None if column.kind in ("identifier", "text") else Slices.of(pd.Series(values))
    return None


def _spelt_booleans(values: np.ndarray, cells: pd.Series) -> pd.Series:
    """Spell each boolean as its first cell does, such as yes and no."""
    return pd.Series(values).map(pd.Series(as_text(cells).array).groupby(values).first())


def _sliced(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    if values.nunique() <= MOST_SLICES:
        codes, levels = pd.factorize(values, sort=True)
        labels = [f"{level:.15g}" if isinstance(level, float) else str(level) for level in levels]
    elif values.dtype.kind in "iuf" or isinstance(values.dtype, pd.PeriodDtype):
        ranges = (values.rank(method="min") - 1) * np.clip(values.count() // ROWS_A_RANGE, *RANGES) // values.count()
        codes = pd.factorize(ranges, sort=True)[0]
        labels = [_span(part.min(), part.max()) for _, part in values.groupby(ranges)]
    else:
        common = values.value_counts().index[: MOST_SLICES - 1].astype(object)
        labels = [*map(str, common), "(others)"]
        codes = common.get_indexer(values)
        codes[codes < 0] = len(common)
    return codes, labels


def _periods(dates: pd.Series) -> pd.Series:
    """Return each date's period, in the shortest unit of the calendar that gives few enough."""
    ends = pd.DatetimeIndex([dates.min(), dates.max()])
    spans = {unit: np.ptp(ends.to_period(unit).asi8) for unit in PERIODS}
    return dates.dt.to_period(next((unit for unit in PERIODS if spans[unit] < MOST_SLICES), "Y"))


def _span(low: object, high: object) -> str:
    ends = [
        f"{end:.{15 if end % 1 == 0 or abs(end) >= 1e4 else 4}g}" if isinstance(end, float) else str(end)
        for end in (low, high)
    ]
    return " to ".join(dict.fromkeys(ends))
