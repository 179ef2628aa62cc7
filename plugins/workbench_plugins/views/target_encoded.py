"""As `native`, but categories become target means and counts, which are also added for numbers that repeat.

Micci-Barreca 2001, "A preprocessing scheme for high-cardinality categorical attributes".
"""

import numpy as np
import pandas as pd

from workbench import View, hookimpl
from workbench_plugins.views._columns import Splits, TargetMeans, numbers_and_codes, with_dates_as_numbers

MOST_NUMBERS = 40
ROWS_A_VALUE = 10


class TargetEncoded:
    def __init__(self, is_classification: bool) -> None:
        self.means = TargetMeans(is_classification)

    def fit(self, table: pd.DataFrame, y: np.ndarray) -> "TargetEncoded":
        self.fit_transform(table, y, [])
        return self

    def fit_transform(self, table: pd.DataFrame, y: np.ndarray, cv: Splits) -> pd.DataFrame:
        distinct = np.array([len(pd.unique(column)) for column in numbers_and_codes(table)[0].T])
        repeating = np.flatnonzero((distinct > 4) & (distinct * ROWS_A_VALUE <= len(table)))
        self.repeating_ = repeating[np.argsort(-distinct[repeating], kind="stable")][:MOST_NUMBERS]
        return self._joined(table, self.means.fit_transform(self._keys(table), y, cv))

    def transform(self, table: pd.DataFrame) -> pd.DataFrame:
        return self._joined(table, self.means.transform(self._keys(table)))

    def _keys(self, table: pd.DataFrame) -> np.ndarray:
        numbers, codes = numbers_and_codes(table)
        return np.hstack([codes, numbers[:, self.repeating_]])

    def _joined(self, table: pd.DataFrame, encoded: np.ndarray) -> pd.DataFrame:
        added = pd.DataFrame(encoded, table.index).add_prefix("encoded ")
        return pd.concat([with_dates_as_numbers(table).select_dtypes("number"), added], axis="columns")


@hookimpl
def workbench_views() -> list[View]:
    return [View("target_encoded", lambda task: TargetEncoded(task.is_classification))]
