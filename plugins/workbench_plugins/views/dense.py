"""The default view: a finite matrix of standardised numbers, flags for missing ones, and one-hot categories.

`robust` differs in scaling by the quartiles and squashing outliers, as in Holzmueller et al. 2024 (RealMLP).
"""

import warnings
from typing import Self

import numpy as np
import pandas as pd

from workbench import View, hookimpl
from workbench_plugins.views._columns import Splits, TargetMeans, numbers_and_codes

MOST_LEVELS = 32  # a category with more also gets target means, which cover its rarer levels
LARGEST_VALUE = 1e4  # standard deviations


class Dense:
    def __init__(self, is_classification: bool) -> None:
        self.means = TargetMeans(is_classification)

    def fit(self, table: pd.DataFrame, y: np.ndarray) -> Self:
        self.fit_transform(table, y, [])
        return self

    def fit_transform(self, table: pd.DataFrame, y: np.ndarray, cv: Splits) -> np.ndarray:
        numbers, codes = numbers_and_codes(table)
        levels = [pd.Series(column).value_counts().index.to_numpy() for column in codes.T]
        self.levels_ = [commonest[: 1 if len(commonest) == 2 else MOST_LEVELS] for commonest in levels]
        self.many_levels_ = np.flatnonzero([len(commonest) > MOST_LEVELS for commonest in levels])
        numbers = np.hstack([numbers, self.means.fit_transform(codes[:, self.many_levels_], y, cv)])
        self.gappy_ = np.flatnonzero(np.isnan(numbers).any(axis=0))
        with warnings.catch_warnings(action="ignore"):  # a column may be empty in one fold
            self.fill_ = np.nan_to_num(np.nanmedian(numbers, axis=0))
        self._fit_scaling(self._filled(numbers))
        return self._matrix(numbers, codes)

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        numbers, codes = numbers_and_codes(table)
        return self._matrix(np.hstack([numbers, self.means.transform(codes[:, self.many_levels_])]), codes)

    def _fit_scaling(self, numbers: np.ndarray) -> None:
        self.centre_ = numbers.mean(axis=0)
        self.spread_ = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), np.inf)

    def _scaled(self, numbers: np.ndarray) -> np.ndarray:
        return np.clip((numbers - self.centre_) / self.spread_, -LARGEST_VALUE, LARGEST_VALUE)

    def _filled(self, numbers: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(numbers), self.fill_, numbers)

    def _matrix(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        one_hot = [column[:, None] == levels for column, levels in zip(codes.T, self.levels_, strict=True)]
        blocks = [self._scaled(self._filled(numbers)), np.isnan(numbers[:, self.gappy_]), *one_hot]
        return np.hstack(blocks, dtype=float)


class Robust(Dense):
    def _fit_scaling(self, numbers: np.ndarray) -> None:
        lowest, lower, self.centre_, upper, highest = np.quantile(numbers, [0, 0.25, 0.5, 0.75, 1], axis=0)
        # A column that is mostly one value has no spread between its quartiles.
        sparse = np.minimum((highest - lowest) / 2, 3 * numbers.std(axis=0))
        self.spread_ = np.where(upper > lower, upper - lower, np.where(highest > lowest, sparse, np.inf))

    def _scaled(self, numbers: np.ndarray) -> np.ndarray:
        scaled = super()._scaled(numbers)
        return scaled / np.sqrt(1 + (scaled / 3) ** 2)


@hookimpl
def workbench_views() -> list[View]:
    return [
        View("dense", lambda task: Dense(task.is_classification)),
        View("robust", lambda task: Robust(task.is_classification)),
    ]
