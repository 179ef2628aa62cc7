"""As `native`, but categories become target means and counts. Numbers that repeat get those too, as do crosses.

Micci-Barreca 2001, "A preprocessing scheme for high-cardinality categorical attributes".
"""

import numpy as np
import pandas as pd

from workbench import Columns, View, hookimpl
from workbench_plugins.views._columns import TargetMeans, codes_of, encoded_names, keys_of
from workbench_plugins.views._crosses import Crosses
from workbench_plugins.views._lesson import Lesson
from workbench_plugins.views._view import BaseView, replaced

MOST_NUMBERS = 40
ROWS_A_VALUE = 10


class TargetEncoded(BaseView):
    screens = True
    crosses_: Crosses | None = None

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
        keys = [*codes_of(table), *numbers.take(self.repeating_, axis="columns").to_numpy(float).T]
        self.crosses_ = Crosses()
        crossable = numbers.columns[:own][is_free & (distinct * ROWS_A_VALUE <= len(sample))].tolist()
        encoded = self.means.fit_transform([*keys, *self.crosses_.fit_transform(table, crossable, lesson).T], lesson)
        return replaced(numbers, [], [pd.DataFrame(encoded, numbers.index, encoded_names(encoded), copy=False)])

    def _apply(self, table: Columns) -> Columns:
        numbers = table.take(table.kinds == "number")
        crosses = [self.crosses_.transform(table)] if self.crosses_ and self.crosses_.strides_.size else []
        encoded = self.means.transform(np.hstack([keys_of(table), numbers.values[:, self.repeating_], *crosses]))
        return numbers.joined(encoded_names(encoded), encoded)


@hookimpl
def workbench_views() -> list[View]:
    return [View("target_encoded", TargetEncoded, keeps={"monotone"})]
