"""Boosted symmetric trees, with ordered statistics for categories. Prokhorenkova et al. 2018, "CatBoost"."""

import math
import time
from dataclasses import dataclass
from typing import Any, Self

import catboost
import numpy as np
import pandas as pd

from workbench import Columns, Learner, Task, hookimpl
from workbench_plugins.learners._catboost_trees import catboost_scores
from workbench_plugins.learners._estimator import WIDE, Estimator, Settings, Trial
from workbench_plugins.learners._network import softmax
from workbench_plugins.learners._precision import as_matrix, table_origins

MOST_ROUNDS = 2000
PATIENCE = 60
MANY_CLASSES = 30


@dataclass
class Until:
    deadline: float

    def after_iteration(self, info: Any) -> bool:
        return time.monotonic() < self.deadline


class CatBoost(Estimator):
    has_log_link = True
    origins_: np.ndarray | None = None

    def __init__(self, loss: str, settings: Settings, random_state: int | None = None) -> None:
        self.loss = loss
        self.settings = settings
        self.random_state = random_state

    def fit(
        self,
        X: pd.DataFrame,
        y: np.ndarray,
        X_val: pd.DataFrame | None = None,
        y_val: np.ndarray | None = None,
        rounds: int | None = None,
        deadline: float = math.inf,
        sample_weight: np.ndarray | None = None,
        sample_weight_val: np.ndarray | None = None,
    ) -> Self:
        self.origins_ = table_origins(X)
        rows = self._pool(X, self._fit_target(y, sample_weight), sample_weight)
        validation = (
            None if X_val is None or y_val is None else self._pool(X_val, self._target(y_val), sample_weight_val)
        )
        parameters = {
            "loss_function": self._objective(),
            "iterations": rounds or (MOST_ROUNDS if validation else MOST_ROUNDS // 4),
            "random_seed": self.random_state or 0,
            "thread_count": 1,
            "allow_writing_files": False,
            "logging_level": "Silent",
        }
        self.model_ = catboost.CatBoost(parameters | self.settings)
        self.model_.fit(rows, eval_set=validation, early_stopping_rounds=PATIENCE, callbacks=[Until(deadline)])
        self.rounds_ = self.model_.tree_count_
        losses = {name: found[self._objective()] for name, found in self.model_.get_evals_result().items()}
        curves = {"training": losses.get("learn", []), "validation": losses.get("validation", [])}
        if not self._is_logged:  # or they would not be in the search's loss
            self._keep_curves({name: list(enumerate(curve, start=1)) for name, curve in curves.items()}, is_root=True)
        return self

    def _objective(self) -> str:
        if self.n_classes_:
            return "Logloss" if self.n_classes_ == 2 else "MultiClass"
        if self._is_logged:
            return {"poisson": "Poisson", "tweedie": "Tweedie:variance_power=1.5"}[self.loss]
        return {"mean": "RMSE", "median": "MAE"}[self._estimates]

    def _outputs(self, X: pd.DataFrame | Columns) -> np.ndarray:
        if isinstance(X, Columns):  # only in an export
            scores = catboost_scores(self.model_, X, as_matrix(X, self.origins_))
        else:
            scores = self.model_.predict(self._pool(X), "RawFormulaVal", thread_count=1).reshape(len(X), -1)
        if not self.n_classes_:
            return self._from_link(scores)
        return softmax(scores * np.arange(2.0) if self.n_classes_ == 2 else scores)

    def _pool(
        self, table: pd.DataFrame, y: np.ndarray | None = None, weights: np.ndarray | None = None
    ) -> catboost.Pool:
        """Categories go as codes, since CatBoost refuses a missing one."""
        categories = [place for place, dtype in enumerate(table.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
        coded = table.set_axis(range(table.shape[1]), axis="columns")
        for place in categories:
            coded[place] = coded[place].array.codes
        for place, origin in enumerate(() if self.origins_ is None else self.origins_):
            if origin:
                coded[place] -= origin
        return catboost.Pool(coded, y, weight=weights, cat_features=categories, thread_count=1)


def build(trial: Trial, task: Task) -> CatBoost:
    settings: Settings = {
        "depth": trial.suggest_int("depth", 4, 8),
        "learning_rate": trial.suggest_float("learning_rate", 0.04, 0.2, log=True),
        "l2_leaf_reg": trial.suggest_float("l2_leaf_reg", 1, 10, log=True),
        "one_hot_max_size": trial.suggest_categorical("one_hot_max_size", [2, 16]),
        "border_count": 128,
    }
    if task.n_columns > WIDE:
        settings |= {"border_count": 16, "rsm": 0.2}
    if task.n_classes > MANY_CLASSES:  # its statistics of the target take room for each level and class
        settings |= {"simple_ctr": "Counter", "combinations_ctr": "Counter", "max_ctr_complexity": 1}
    return CatBoost(task.loss, settings)


@hookimpl
def workbench_learners() -> list[Learner]:
    presets = [{"depth": 6, "learning_rate": 0.08, "l2_leaf_reg": 3.0, "one_hot_max_size": 16}]
    return [Learner("catboost", build, view="native", presets=presets, cost=4)]
