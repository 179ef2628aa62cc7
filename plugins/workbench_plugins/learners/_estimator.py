"""What the bundled estimators share."""

from typing import Any

import numpy as np
from optuna.trial import BaseTrial
from scipy.special import boxcox1p, inv_boxcox1p
from sklearn.base import BaseEstimator

from workbench import Task

SKEWED = 0.8


class Estimator(BaseEstimator):
    """One class for both jobs: `loss` says which, and subclasses work on classes 0..k-1 or a standardised target.

    A `power` under 1 first draws in the target's long tail, down to its logarithm at 0 (Box and Cox 1964).
    Mapping back leaves predictions too low, which the host's calibration corrects.
    """

    loss: str
    power: float = 1.0

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs(X)
        if self.n_classes_:
            return outputs.argmax(axis=1)
        values = outputs.ravel() * self.spread_ + self.centre_
        if self.power == 1:
            return values
        return self.unit_ * inv_boxcox1p(np.clip(values, 0, self.ceiling_), self.power)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X)

    def _outputs(self, X: Any) -> np.ndarray:
        """Probabilities, or standardised values."""
        raise NotImplementedError

    def _fit_target(self, y: np.ndarray) -> np.ndarray:
        self.n_classes_ = int(y.max()) + 1 if self.loss == "log_loss" else 0
        self.unit_ = float(np.abs(y).mean()) / 20 or 1.0
        drawn_in = self._drawn_in(y)
        self.centre_, self.spread_ = float(drawn_in.mean()), float(drawn_in.std()) or 1.0
        self.ceiling_ = float(self._drawn_in(1.2 * y.max()))
        return self._target(y)

    def _target(self, y: np.ndarray) -> np.ndarray:
        return y if self.n_classes_ else (self._drawn_in(y) - self.centre_) / self.spread_

    def _drawn_in(self, y: np.ndarray) -> np.ndarray:
        return y if self.power == 1 else boxcox1p(y / self.unit_, self.power)


def suggest_power(trial: BaseTrial, task: Task) -> float:
    return trial.suggest_float("power", 0, 1, step=0.25) if task.skew > SKEWED else 1.0


def with_powers(task: Task, presets: list[dict[str, Any]], powers: list[float]) -> list[dict[str, Any]]:
    if task.skew <= SKEWED:
        return presets
    return [preset | {"power": power} for preset, power in zip(presets, powers, strict=True)]
