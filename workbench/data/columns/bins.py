"""A column in a few bins, each with a cell that stands for it and is no single row's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from workbench.data.cells import TEXT
from workbench.data.columns.column import Values

CROWD = 5  # what so many rows share is no one's own
TAIL = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.035])
CUTS = np.concatenate([TAIL, np.arange(0.05, 0.96, 0.025), 1 - TAIL[::-1]])  # shares of the rows
FILLER = "xxxxx "
LONGEST_FILLER = 10_000
NUDGE = 0.0137  # of the way to the next value


@dataclass(frozen=True)
class Bins:
    codes: np.ndarray  # each row's bin
    cells: Values  # a cell for each bin. The last is blank, and may have no rows

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        """A category has a bin for each level. Text is binned by its length, and a filler stands for it."""
        if column.dtype == "category":
            levels, codes = np.unique(column.array.codes, return_inverse=True)
            known = np.append(levels[levels >= 0], -1)
            codes = np.where(column.isna(), len(known) - 1, codes - (levels[0] < 0))
            return cls(codes, pd.Categorical.from_codes(known, dtype=column.dtype))
        if column.dtype.kind == "f":
            return cls(*_binned(column.to_numpy(float)))
        if column.dtype.kind == "M":
            codes, seconds = _binned((column.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
            return cls(codes, (1e6 * seconds).astype("datetime64[us]"))
        codes, lengths = _binned(column.str.len().to_numpy(float, na_value=np.nan))
        return cls(codes, pd.array([*map(_filler, lengths[:-1]), None], dtype=TEXT))

    @cached_property
    def shares(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.cells)) / len(self.codes)

    @property
    def ranks(self) -> np.ndarray:
        """The rank of each bin's middle, from 0 to 1."""
        return self.shares.cumsum() - self.shares / 2

    def reordered(self, order: np.ndarray) -> "Bins":
        return Bins(np.argsort(order)[self.codes], self.cells[order])


def rounded(numbers: np.ndarray) -> np.ndarray:
    """Round to a hundredth of the usual spread, or to three digits of a number that lies far out.

    That is enough for a chart, and too little to give a cell away.
    """
    distances = np.abs(numbers - np.nanmedian(numbers))
    scales = np.fmax(distances, np.nanmedian(distances[distances > 0]) if (distances > 0).any() else 1)
    digits = 2 - np.floor(np.log10(scales)).astype(int)
    return np.array([round(number, own) for number, own in zip(numbers.tolist(), digits.tolist(), strict=True)])


def _binned(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each number's bin, and each bin's number."""
    is_blank = np.isnan(numbers)
    values, counts = np.unique(numbers[~is_blank], return_counts=True)
    if np.isin(values, [0, 1]).all():  # a flag has levels, as a category has
        starts = np.arange(len(values))
        centres = values
    else:
        starts = _starts(counts)
        centres = _centres(values, counts, starts)
    codes = np.searchsorted(values[starts], numbers, "right") - 1
    return np.where(is_blank, len(starts), codes), np.append(centres, np.nan)


def _starts(counts: np.ndarray) -> np.ndarray:
    """The distinct value at which each bin starts. Bins are finer in the tails, and a common value has its own."""
    ends = counts.cumsum()
    at_cuts = np.searchsorted(ends, CUTS * ends[-1])
    common = np.flatnonzero(counts >= max(CROWD, TAIL[-1] * ends[-1]))
    before = np.append(0, ends)
    starts = [0]
    for start in np.unique(np.concatenate([at_cuts + 1, common, common + 1])).tolist():
        if min(before[start] - before[starts[-1]], ends[-1] - before[start]) >= CROWD:
            starts.append(start)
    return np.array(starts)


def _centres(values: np.ndarray, counts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each bin's mean. Where values repeat they may be codes, so there it is the nearest one that a crowd has."""
    sizes = np.add.reduceat(counts, starts)
    means = np.add.reduceat(values * counts, starts) / sizes
    is_shared = counts >= CROWD
    nearest = _nearest(values, means)
    if not is_shared[nearest].all():  # a mean may be a row's value by chance, as among consecutive days
        gaps = np.gradient(values) if len(values) > 1 else np.maximum(np.abs(values), 1)
        is_close = np.abs(means - values[nearest]) < NUDGE * gaps[nearest] / 2
        means = np.where(is_close, means + NUDGE * gaps[nearest], means)
    if not is_shared.any():
        return means
    repeats = np.add.reduceat(counts * is_shared, starts) == sizes
    return np.where(repeats, values[is_shared][_nearest(values[is_shared], means)], means)


def _nearest(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.searchsorted((values[:-1] + values[1:]) / 2, points)


def _filler(length: float) -> str:
    size = min(round(length), LONGEST_FILLER)
    return (FILLER * (size // len(FILLER) + 1))[:size]
