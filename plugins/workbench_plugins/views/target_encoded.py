"""As `native`, but categories become target means and counts, which are also added for numbers that repeat.

Micci-Barreca 2001, "A preprocessing scheme for high-cardinality categorical attributes".
"""

import numpy as np
import pandas as pd

from workbench import View, hookimpl
from workbench_plugins.views._columns import TargetMeans, codes_of
from workbench_plugins.views._lesson import Lesson
from workbench_plugins.views._view import BaseView

MOST_NUMBERS = 40
ROWS_A_VALUE = 10


class TargetEncoded(BaseView):
    screens = True

    def _learn(self, table: pd.DataFrame, lesson: Lesson) -> pd.DataFrame:
        numbers = table.select_dtypes("number")
        # Not those from text: a cell's score differs from fold to fold, so it is no key.
        own = numbers.shape[1] - sum(text.width for text in self.texts_.values())
        sample = numbers.iloc[self._sample(numbers), :own].to_numpy(float)
        distinct = np.array([len(pd.unique(column)) for column in sample.T])
        is_free = ~numbers.columns[:own].isin(self.monotone)  # means by value would not follow a column one way
        repeating = np.flatnonzero(is_free & (distinct > 4) & (distinct * ROWS_A_VALUE <= len(sample)))
        self.repeating_ = repeating[np.argsort(-distinct[repeating], kind="stable")][:MOST_NUMBERS]
        self.means = TargetMeans(self.dtype)
        return _joined(numbers, self.means.fit_transform(self._keys(table, numbers), lesson))

    def _apply(self, table: pd.DataFrame) -> pd.DataFrame:
        numbers = table.select_dtypes("number")
        return _joined(numbers, self.means.transform(self._keys(table, numbers), len(table)))

    def _keys(self, table: pd.DataFrame, numbers: pd.DataFrame) -> list[np.ndarray]:
        return [*codes_of(table), *numbers.take(self.repeating_, axis="columns").to_numpy(float).T]


def _joined(numbers: pd.DataFrame, encoded: np.ndarray) -> pd.DataFrame:
    names = [f"encoded {place}" for place in range(encoded.shape[1])]
    return pd.concat([numbers, pd.DataFrame(encoded, numbers.index, names, copy=False)], axis="columns")


@hookimpl
def workbench_views() -> list[View]:
    return [View("target_encoded", TargetEncoded, keeps={"monotone"})]
