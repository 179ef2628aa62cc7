"""As `native`, with sums, differences, products and ratios of pairs of columns, which trees can only approximate.

A small booster picks the columns, and then the pairs, as in Zhang et al. 2023, "OpenFE".
"""

from itertools import combinations
from typing import Self

import lightgbm
import numpy as np
import pandas as pd

from workbench import Task, View, hookimpl
from workbench_plugins.learners._boosting import as_matrix
from workbench_plugins.learners.lightgbm import QUIET_AND_REPEATABLE, objective
from workbench_plugins.views._columns import with_dates_as_numbers

JUDGED_ROWS = 4000
JUDGING_TREES = 40
MOST_COLUMNS = 10
MOST_ADDED = 20
OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}


class Arithmetic:
    def __init__(self, task: Task) -> None:
        self.loss = task.loss
        self.n_classes = task.n_classes
        self.seed = task.seed

    def fit(self, table: pd.DataFrame, y: np.ndarray) -> Self:
        rows = np.random.default_rng(self.seed).permutation(len(y))[:JUDGED_ROWS]
        table, y = with_dates_as_numbers(table.iloc[rows]), y[rows]
        X = as_matrix(table)
        best = np.flatnonzero([column.dtype.kind == "f" and column.nunique() > 2 for _, column in table.items()])
        if len(best) > MOST_COLUMNS:
            best = best[np.argsort(-self._gains(X, y)[best], kind="stable")[:MOST_COLUMNS]]
        self.spreads_ = {int(place): float(np.nanstd(X[:, place])) for place in best}
        self.pairs_ = [(sign, *pair) for pair in combinations(self.spreads_, 2) for sign in OPERATIONS]
        gains = self._gains(np.hstack([X, self._added(X)]), y)[X.shape[1] :]
        self.pairs_ = [self.pairs_[place] for place in np.argsort(-gains, kind="stable")[:MOST_ADDED]]
        return self

    def transform(self, table: pd.DataFrame) -> pd.DataFrame:
        table = with_dates_as_numbers(table)
        names = [f"({table.columns[left]} {sign} {table.columns[right]})" for sign, left, right in self.pairs_]
        return pd.concat([table, pd.DataFrame(self._added(as_matrix(table)), table.index, names)], axis="columns")

    def _added(self, X: np.ndarray) -> np.ndarray:
        added = np.empty((len(X), len(self.pairs_)), np.float32)
        with np.errstate(all="ignore"):
            for place, (sign, *pair) in enumerate(self.pairs_):
                added[:, place] = OPERATIONS[sign](*(X[:, column] / self.spreads_[column] for column in pair))
        return np.where(np.isfinite(added), added, np.nan)

    def _gains(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        parameters = {
            **objective(self.loss, self.n_classes),
            **QUIET_AND_REPEATABLE,
            "learning_rate": 0.2,
            "num_leaves": 16,
            "max_bin": 31,
            "bin_construct_sample_cnt": 500,
            "enable_bundle": False,
            "min_data_in_leaf": min(20, len(y) // 20 + 1),
            "feature_fraction": 0.5,
            "seed": self.seed,
        }
        rounds = JUDGING_TREES // (self.n_classes if self.n_classes > 2 else 1) + 2
        return lightgbm.train(parameters, lightgbm.Dataset(X, y, params=parameters), rounds).feature_importance("gain")


@hookimpl
def workbench_views() -> list[View]:
    return [View("arithmetic", Arithmetic)]
