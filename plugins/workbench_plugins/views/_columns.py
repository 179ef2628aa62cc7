"""What the bundled views share: dates as numbers, and statistics of the target by value."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

Splits = Sequence[tuple[np.ndarray, np.ndarray]]

MOST_ENCODED_CLASSES = 8
PRIOR_ROWS = 10.0


def with_dates_as_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Each date column gives way to the days since 1970, under its own name, and to its calendar parts."""
    dates = table.select_dtypes("datetime")
    if dates.columns.empty:
        return table
    parts = [table.drop(columns=dates.columns)]
    for name, column in dates.items():
        parts.append((column - pd.Timestamp(0)) / pd.Timedelta(days=1))
        for part in ("month", "day", "dayofweek", "hour"):
            parts.append(getattr(column.dt, part).astype(float).rename(f"{name} ({part})"))
    return pd.concat(parts, axis="columns")


def numbers_and_codes(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The numeric columns, and the categories' codes, with -1 for a missing one."""
    table = with_dates_as_numbers(table)
    codes = [column.array.codes for _, column in table.select_dtypes("category").items()]
    numbers = table.select_dtypes("number").to_numpy(float)
    return numbers, np.array(codes, dtype=int).reshape(len(codes), len(table)).T


class TargetMeans:
    """For each column of keys: the target's mean at each value, shrunk to its overall mean, and the log count.

    Micci-Barreca 2001. Unlike scikit-learn's TargetEncoder, it gives counts, and a bounded width for many classes.
    """

    def __init__(self, is_classification: bool) -> None:
        self.is_classification = is_classification

    def fit(self, keys: np.ndarray, y: np.ndarray) -> Self:
        self.fit_transform(keys, y, [])
        return self

    def fit_transform(self, keys: np.ndarray, y: np.ndarray, cv: Splits) -> np.ndarray:
        """Training rows are encoded out of fold, or they would give their own target away."""
        targets = self._targets(y)
        self.values_, self.tables_, blocks = [], [], [np.empty((len(keys), 0))]
        for column in keys.T:
            values, codes = np.unique(column, return_inverse=True)
            self.values_.append(values)
            self.tables_.append(_statistics(codes, targets, len(values)))
            blocks.append(self.tables_[-1][codes])
            for train, test in cv:
                blocks[-1][test, :-1] = _statistics(codes[train], targets[train], len(values))[codes[test], :-1]
        return np.hstack(blocks)

    def transform(self, keys: np.ndarray) -> np.ndarray:
        blocks = [np.empty((len(keys), 0))]
        for column, values, table in zip(keys.T, self.values_, self.tables_, strict=True):
            blocks.append(table[pd.Index(values).get_indexer(column)])  # -1, for unseen, is the last row
        return np.hstack(blocks)

    def _targets(self, y: np.ndarray) -> np.ndarray:
        if not self.is_classification:
            return ((y - y.mean()) / (y.std() or 1))[:, None]
        commonest = np.argsort(-np.bincount(y), kind="stable")
        return (y[:, None] == commonest[: 1 if len(commonest) == 2 else MOST_ENCODED_CLASSES]).astype(float)


def _statistics(codes: np.ndarray, targets: np.ndarray, size: int) -> np.ndarray:
    counts = np.bincount(codes, minlength=size + 1)
    sums = [np.bincount(codes, target, size + 1) + PRIOR_ROWS * target.mean() for target in targets.T]
    return np.column_stack([*(total / (counts + PRIOR_ROWS) for total in sums), np.log(np.maximum(counts, 1))])
