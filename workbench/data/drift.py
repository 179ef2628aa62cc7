"""Which columns are distributed differently in new rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

MOST_ROWS = 50_000
BINS = 10
LEAST_DISTANCE = 0.1
FALSE_ALARMS = 0.01  # over all columns


def drifted(old: pd.DataFrame, new: pd.DataFrame) -> list[dict[str, Any]]:
    """The columns whose change is both large and clear, the largest first.

    The distance is the total variation over about ten bins: the share of rows that would have to move.
    """
    old, new = (table.sample(min(len(table), MOST_ROWS), random_state=0) for table in (old, new))
    found = []
    for name in old:
        counts = np.array([np.bincount(_bins(old[name], table[name]), minlength=2 * BINS + 1) for table in (old, new)])
        counts = counts[:, counts.any(axis=0)]
        distance = np.abs(np.diff(counts / counts.sum(axis=1, keepdims=True), axis=0)).sum() / 2
        if distance > LEAST_DISTANCE and chi2_contingency(counts).pvalue < FALSE_ALARMS / old.shape[1]:
            found.append({"column": name, "distance": float(distance)})
    return sorted(found, key=lambda one: -one["distance"])


def _bins(old: pd.Series, cells: pd.Series) -> np.ndarray:
    """The old column's deciles or commonest levels, one bin for other levels, and one for blanks."""
    if isinstance(old.dtype, pd.CategoricalDtype):
        bins = pd.Index(old.value_counts().index[:BINS].tolist()).get_indexer(cells.astype(object)) + 1
    else:
        before, now = (_numbers(one) for one in (old.dropna(), cells))
        edges = np.quantile(before, np.arange(1, BINS) / BINS) if len(before) else []
        # A value that is itself an edge gets a bin of its own, or a column of 0 and 1 might have just one.
        bins = np.searchsorted(edges, now, "left") + np.searchsorted(edges, now, "right")
    return np.where(cells.isna(), 2 * BINS, bins)


def _numbers(cells: pd.Series) -> np.ndarray:
    """Text goes by its length."""
    values = cells.str.len() if isinstance(cells.dtype, pd.StringDtype) else cells
    return values.to_numpy().astype(float)
