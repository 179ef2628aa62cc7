"""Whether a column is distributed differently in new rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from workbench.data.sampling import sample

MOST_ROWS = 50_000
MOST_CELLS = 5_000_000
BINS = 10
LEAST_DISTANCE = 0.1
FALSE_ALARMS = 0.005  # over all columns


@dataclass(frozen=True)
class Histogram:
    """Rows by decile, or by the commonest levels and all others. The last bin is for blanks and unseen levels."""

    edges: list[float]  # or the codes of those levels
    counts: list[int]

    @classmethod
    def of(cls, cells: pd.Series) -> Self:
        numbers = _numbers(cells)
        known = np.sort(numbers[~np.isnan(numbers)])
        if cells.dtype == "category":
            sizes = np.bincount(known.astype(int))
            edges = np.argsort(-sizes, kind="stable")[: min(BINS, (sizes > 1).sum())]
        else:
            edges = np.unique(known[len(known) * np.arange(1, BINS) // BINS]) if len(known) else known
        return cls(edges.tolist(), _counts(edges.tolist(), numbers, cells.dtype == "category").tolist())

    def compare(self, cells: pd.Series) -> tuple[float, float]:
        """The share of rows that would have to move to another bin, and the chance of as clear a change by luck."""
        counts = np.array([self.counts, _counts(self.edges, _numbers(cells), cells.dtype == "category")])
        counts = counts[:, counts.any(axis=0)]
        if counts.shape[1] == 1:
            return 0.0, 1.0
        sizes, totals, rows = counts.sum(axis=1), counts.sum(axis=0), counts.sum()
        freedom, statistic = len(totals) - 1, 2 * scipy.special.rel_entr(counts, np.outer(sizes, totals) / rows).sum()
        # A G-test with Williams' correction: on few rows, Pearson's test cries out at one rare value.
        statistic /= 1 + (rows / sizes).sum() * min((rows / totals).sum(), 4 * len(totals) ** 2) / (6 * rows * freedom)
        return float(np.abs(np.subtract(*counts / sizes[:, None])).sum() / 2), float(
            scipy.special.chdtrc(freedom, max(statistic, 0))
        )


def histograms_of(table: pd.DataFrame) -> dict[str, Histogram]:
    rows = table.take(sample(len(table), min(MOST_ROWS, max(MOST_CELLS // table.shape[1], 500))))
    histograms = {}
    for name, cells in rows.items():
        if cells.dtype == "category":
            # Fresh rows bring unseen levels about as often as training had levels of one row (Good 1953).
            cells = cells.mask(cells.isin(table[name].value_counts().loc[lambda sizes: sizes == 1].index))
        histograms[name] = Histogram.of(cells)
    return histograms


def column_drift(histograms: Mapping[str, Histogram], table: pd.DataFrame) -> pd.DataFrame:
    """A line for each column. It has drifted if its change is both large and clear."""
    rows = table.take(sample(len(table), MOST_ROWS))
    found = pd.DataFrame([one.compare(rows[name]) for name, one in histograms.items()], columns=["distance", "p_value"])
    has_drifted = (found["distance"] > LEAST_DISTANCE) & (found["p_value"] < FALSE_ALARMS / len(found))
    return pd.DataFrame({"column": list(histograms), "drifted": has_drifted}).join(found)


def drifted(old: pd.DataFrame, new: pd.DataFrame) -> list[dict[str, Any]]:
    """Of two tables with the same types, the columns that have drifted, the largest change first."""
    found = column_drift(histograms_of(old), new).sort_values("distance", ascending=False, kind="stable")
    return found.loc[found["drifted"], ["column", "distance"]].to_dict("records")


def _counts(edges: list[float], numbers: np.ndarray, is_category: bool) -> np.ndarray:
    if is_category:
        bins, last = pd.Index(edges, dtype=float).get_indexer(numbers) + 1, len(edges) + 1
    else:  # a value that is itself an edge gets a bin of its own, or a column of 0 and 1 might have just one
        near = 1e-9 * np.ptp(edges or [0]) + 4 * np.spacing(np.abs(edges))  # a file may have rounded it
        bins = np.searchsorted(edges - near, numbers, "right") + np.searchsorted(edges + near, numbers)
        last = 2 * len(edges) + 1
    return np.bincount(np.where(np.isnan(numbers), last, bins), minlength=last + 1)


def _numbers(cells: pd.Series) -> np.ndarray:
    """Categories go by their codes, and text by its length."""
    if cells.dtype == "category":
        return np.where(cells.array.codes < 0, np.nan, cells.array.codes)
    if cells.dtype.kind == "M":
        return (cells.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return (cells if cells.dtype.kind == "f" else cells.str.len()).to_numpy(float)
