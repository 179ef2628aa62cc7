"""Exact gradient boosting, stopped early on a tenth of the training rows. `subsample` under 1 makes it stochastic.

Friedman 2001, "Greedy function approximation"; Friedman 2002, "Stochastic gradient boosting".
"""

from typing import Any, Self

import numpy as np
from optuna.trial import BaseTrial
from sklearn.base import BaseEstimator
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from workbench import Learner, Task, hookimpl

MOST_ROUNDS = 500
ROUNDS_WITHOUT_STOPPING = 100


class Classifier(GradientBoostingClassifier):
    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        sizes = np.bincount(y)
        if sizes.min() < 2 or len(y) * self.validation_fraction < len(sizes):  # too few to hold out every class
            self.set_params(n_iter_no_change=None, n_estimators=ROUNDS_WITHOUT_STOPPING)
        return super().fit(X, y, sample_weight)


def build(trial: BaseTrial, task: Task) -> BaseEstimator:
    return (Classifier if task.is_classification else GradientBoostingRegressor)(
        loss=task.loss,
        learning_rate=trial.suggest_float("learning_rate", 0.03, 0.3, log=True),
        max_depth=trial.suggest_int("max_depth", 1, 6),
        subsample=trial.suggest_float("subsample", 0.4, 1.0, step=0.1),
        n_estimators=MOST_ROUNDS,
        n_iter_no_change=15,
    )


@hookimpl
def workbench_learners() -> list[Learner]:
    presets = [{"learning_rate": 0.1, "max_depth": 3, "subsample": share} for share in (0.7, 1.0)]
    return [Learner("gradient_boosting", build, presets=presets, cost=6, late=True)]
