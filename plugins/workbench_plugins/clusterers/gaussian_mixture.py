"""Gaussian mixtures, with the number of components chosen by BIC. Fraley and Raftery 2002."""

import numpy as np
from optuna.trial import BaseTrial
from sklearn.base import BaseEstimator
from sklearn.mixture import GaussianMixture

from workbench import Clusterer, ClusterTask, hookimpl
from workbench_plugins.clusterers._counts import counts_to_try

PATIENCE = 3  # counts in a row that do not lower the BIC


class Mixture(BaseEstimator):
    def __init__(self, counts: range, covariance: str, blur: float, random_state: int | None = None) -> None:
        self.counts = counts
        self.covariance = covariance
        self.blur = blur
        self.random_state = random_state

    def fit_predict(self, X: np.ndarray) -> np.ndarray:
        models = []
        criteria = []
        for count in self.counts:
            model = GaussianMixture(
                count, covariance_type=self.covariance, reg_covar=self.blur, tol=0.01, random_state=self.random_state
            )
            models.append(model.fit(X))
            criteria.append(model.bic(X))
            if len(models) - np.argmin(criteria) > PATIENCE:
                break
        return models[np.argmin(criteria)].predict(X)


def build(trial: BaseTrial, task: ClusterTask) -> Mixture:
    return Mixture(
        counts_to_try(task),
        trial.suggest_categorical("covariance", ["full", "tied"]),
        trial.suggest_float("blur", 0.003, 0.05, log=True),  # added to variances, or a repeated value is a cluster
    )


@hookimpl
def workbench_clusterers() -> list[Clusterer]:
    return [Clusterer("gaussian_mixture", build)]
