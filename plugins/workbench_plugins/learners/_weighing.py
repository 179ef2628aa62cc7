"""scikit-learn's wrappers, with a `fit` that names `sample_weight` and brings it to the estimators inside."""

from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingClassifier, BaggingRegressor

from workbench_plugins.learners._saving import SavedAsArrays


class RoutesWeights:
    """It passes weights through the wrappers that make two-class problems, which need metadata routing for that."""

    estimator: Any

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        if sample_weight is None:
            return super().fit(X, y)  # type: ignore[misc]
        with config_context(enable_metadata_routing=True):
            self.estimator.set_fit_request(sample_weight=True)
            return super().fit(X, y, sample_weight=sample_weight)  # type: ignore[misc]


class DrawsByWeight:
    """A committee takes weights as chances of being drawn, which means little unless a row can be drawn twice."""

    bootstrap: bool

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.bootstrap |= sample_weight is not None
        return super().fit(X, y, sample_weight=sample_weight)  # type: ignore[misc]


class ClassifierCommittee(SavedAsArrays, DrawsByWeight, BaggingClassifier):
    pass


class RegressorCommittee(SavedAsArrays, DrawsByWeight, BaggingRegressor):
    pass


class ScaledTarget(SavedAsArrays, TransformedTargetRegressor):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        return super().fit(X, y, sample_weight=sample_weight)
