"""Exact gradient boosting, stopped early. `subsample` under 1 makes it stochastic.

Friedman 2001, "Greedy function approximation"; Friedman 2002, "Stochastic gradient boosting".
"""

from typing import Any

import numpy as np
from optuna.trial import BaseTrial
from sklearn.base import BaseEstimator, is_classifier
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from workbench import Learner, Task, get_loss, hookimpl, row_losses
from workbench_plugins.learners._estimator import thinned
from workbench_plugins.learners._precision import origin_of
from workbench_plugins.learners._saving import SavedAsArrays

MOST_ROUNDS = 500
ROUNDS_WITHOUT_STOPPING = 100
PATIENCE = 15
OWN_LOSSES = {"probabilities": "log_loss", "mean": "squared_error", "median": "absolute_error"}  # scikit-learn's


class StopsEarly:
    """It stops early on the host's rows: scikit-learn would hold out random ones, whatever their groups and times."""

    def fit(
        self: Any,
        X: np.ndarray,
        y: np.ndarray,
        sample_weight: np.ndarray | None = None,
        X_val: np.ndarray | None = None,
        y_val: np.ndarray | None = None,
        sample_weight_val: np.ndarray | None = None,
    ) -> Any:
        if not is_classifier(self):
            self.origin_ = origin_of(y)
            y = y - self.origin_
            y_val = None if y_val is None else y_val - self.origin_
        if X_val is None or y_val is None:
            self.n_estimators = min(self.n_estimators, ROUNDS_WITHOUT_STOPPING)
            return super().fit(X, y, sample_weight)  # type: ignore[misc]
        stages = self.staged_predict_proba(X_val) if is_classifier(self) else self.staged_predict(X_val)
        losses: list[float] = []

        def has_stalled(*_: object) -> bool:
            latest = row_losses(self.loss, y_val, next(stages).reshape(len(y_val), -1))
            losses.append(float(np.average(latest, weights=sample_weight_val)))
            return len(losses) - int(np.argmin(losses)) > PATIENCE

        super().fit(X, y, sample_weight, monitor=has_stalled)  # type: ignore[misc]
        # scikit-learn records a two-class fit's deviance, which is twice its loss.
        training = self.train_score_ / (2 if getattr(self, "n_classes_", 0) == 2 else 1)
        curves = {"training": training.tolist(), "validation": losses}
        self.curves_ = {name: thinned(list(enumerate(curve, start=1))) for name, curve in curves.items()}
        return self


class Classifier(SavedAsArrays, StopsEarly, GradientBoostingClassifier):
    pass


class Regressor(SavedAsArrays, StopsEarly, GradientBoostingRegressor):
    origin_ = 0.0

    def predict(self, X: np.ndarray) -> np.ndarray:
        return super().predict(X) + self.origin_


def build(trial: BaseTrial, task: Task) -> BaseEstimator:
    return (Classifier if task.is_classification else Regressor)(
        loss=OWN_LOSSES[get_loss(task.loss).estimates],
        learning_rate=trial.suggest_float("learning_rate", 0.03, 0.3, log=True),
        max_depth=trial.suggest_int("max_depth", 1, 6),
        subsample=trial.suggest_float("subsample", 0.4, 1.0, step=0.1),
        n_estimators=MOST_ROUNDS,
    )


@hookimpl
def workbench_learners() -> list[Learner]:
    presets = [{"learning_rate": 0.1, "max_depth": 3, "subsample": share} for share in (0.7, 1.0)]
    return [Learner("gradient_boosting", build, presets=presets, cost=6, late=True)]
