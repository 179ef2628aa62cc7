"""What the bundled estimators share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator


class Estimator(BaseEstimator):
    """One class for both jobs: `loss` says which, and subclasses work on classes 0..k-1 or a standardised target."""

    loss: str

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs(X)
        return outputs.argmax(axis=1) if self.n_classes_ else outputs.ravel() * self.spread_ + self.centre_

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X)

    def _outputs(self, X: Any) -> np.ndarray:
        """Probabilities, or standardised values."""
        raise NotImplementedError

    def _fit_target(self, y: np.ndarray) -> np.ndarray:
        self.n_classes_ = int(y.max()) + 1 if self.loss == "log_loss" else 0
        self.centre_, self.spread_ = float(y.mean()), float(y.std()) or 1.0
        return self._target(y)

    def _target(self, y: np.ndarray) -> np.ndarray:
        return y if self.n_classes_ else (y - self.centre_) / self.spread_
