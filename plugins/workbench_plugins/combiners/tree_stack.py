"""Small trees that correct the linear stack, seeing the members' predictions and the features.

Boosting (Friedman 2001) starts from the stack's output, so with nothing to correct it stays close to it.
"""

import math
import time
from functools import cached_property
from typing import Self

import lightgbm
import numpy as np
import pandas as pd

from workbench import Columns, Combiner, Task, get_loss, hookimpl
from workbench_plugins.combiners.linear_stack import LinearStack
from workbench_plugins.learners._booster_trees import lightgbm_scores, without_ranges
from workbench_plugins.learners._boosting import SavedTrees
from workbench_plugins.learners._estimator import Trial
from workbench_plugins.learners._lookup import is_traced
from workbench_plugins.learners._precision import as_matrix, table_origins
from workbench_plugins.learners.lightgbm import QUIET_AND_REPEATABLE, objective

MOST_INPUTS = 60  # with many classes, the trees see the stack's output but not each member's
MOST_TREES = 200
LEAST_MEAN = 1e-6  # of the target's own


class TreeStack(SavedTrees):
    origins_: np.ndarray | None = None
    is_monotone_ = False

    def __init__(self, loss: str, rounds: int, leaves: int, seed: int) -> None:
        self.linear = LinearStack(loss, penalty=20.0)
        self.rounds = rounds
        self.leaves = leaves
        self.seed = seed

    @property
    def weights_(self) -> np.ndarray:
        return self.linear.weights_

    def fit(
        self,
        predictions: np.ndarray,
        y: np.ndarray,
        X: pd.DataFrame,
        sample_weight: np.ndarray | None = None,
        deadline: float = math.inf,
        directions: np.ndarray | None = None,
    ) -> Self:
        """Under constraints, the trees may only rise with the stack's output, and do not see each member's."""
        linear = self.linear.fit(predictions, y, sample_weight)
        self.is_monotone_ = directions is not None
        start = self._start(predictions)
        self.origins_ = table_origins(X)
        n_classes = predictions.shape[2] if linear.has_classes else 0
        parameters = {
            **objective(linear.loss, n_classes),
            **QUIET_AND_REPEATABLE,
            "num_leaves": self.leaves,
            "learning_rate": 0.04,
            "min_data_in_leaf": 40,
            "lambda_l2": 10.0,
            "feature_fraction": 0.5,
            "extra_trees": True,
            "max_bin": 63,
            "seed": self.seed,
        }
        if directions is not None:
            parameters["monotone_constraints"] = [1, *directions.tolist()]
        labels = y if n_classes else (y - linear.centre_) / linear.unit_
        loss = get_loss(linear.loss)
        gradients = None
        if directions is not None and loss.has_corner:  # LightGBM's own objectives for those ignore constraints
            parameters["objective"] = "custom"
            weights = np.ones(len(y)) if sample_weight is None else sample_weight

            def gradients(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
                return weights * loss.slope(labels, scores - labels), weights

        data = lightgbm.Dataset(
            self._inputs(predictions, start, X),
            labels,
            weight=sample_weight,
            init_score=start.squeeze(),
            params=parameters,
        )
        booster = lightgbm.Booster(parameters, data)
        for _ in range(min(self.rounds, MOST_TREES // start.shape[1] + 1)):
            booster.update(fobj=gradients)  # a round that finds no split is no end: the next draws other columns
            if time.monotonic() > deadline:
                break
        self._keep(without_ranges(booster.model_to_string()))
        return self

    def predict(self, predictions: np.ndarray, X: pd.DataFrame | Columns) -> np.ndarray:
        start = self._start(predictions)
        inputs = self._inputs(predictions, start, X)
        if is_traced(inputs):
            changes = lightgbm_scores(self.model_, inputs)
        else:
            changes = self._booster.predict(inputs, raw_score=True, num_threads=1)
        scores = start + changes.reshape(start.shape)
        scores = np.exp(scores) if get_loss(self.linear.loss).is_positive else scores
        return self.linear.from_scores(np.hstack([0 * scores, scores]) if predictions.shape[2] == 2 else scores)

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.model_)

    def _start(self, predictions: np.ndarray) -> np.ndarray:
        """The stack's scores as LightGBM counts them: with two classes, one column of log odds."""
        scores = self.linear.scores(predictions)
        if get_loss(self.linear.loss).is_positive:
            return np.log(np.maximum(scores, LEAST_MEAN))
        return np.diff(scores) if scores.shape[1] == 2 else scores

    def _inputs(self, predictions: np.ndarray, start: np.ndarray, X: pd.DataFrame | Columns) -> np.ndarray:
        departures = (predictions - predictions.mean(axis=0))[..., -start.shape[1] :]
        is_narrow = len(predictions) * start.shape[1] <= MOST_INPUTS and not self.is_monotone_
        return np.hstack([start, *(departures if is_narrow else []), as_matrix(X, self.origins_)], dtype=np.float32)


def build(trial: Trial, task: Task) -> TreeStack:
    rounds = trial.suggest_int("rounds", 5, 120, log=True)
    leaves = trial.suggest_int("leaves", 3, 24, log=True)
    return TreeStack(task.loss, rounds, leaves, task.seed)


@hookimpl
def workbench_combiners() -> list[Combiner]:
    return [Combiner("tree_stack", build, view="native", presets=[{"rounds": 30, "leaves": 10}], keeps={"monotone"})]
