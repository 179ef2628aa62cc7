"""k-means, with the number of clusters chosen by silhouette. Lloyd 1982."""

import numpy as np
from optuna.trial import BaseTrial
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans

from workbench import Clusterer, ClusterTask, hookimpl
from workbench_plugins.clusterers._counts import clearest, counts_to_try, suggest_sharpness


class Means(BaseEstimator):
    def __init__(self, counts: range, sharpness: float, starts: int, random_state: int | None = None) -> None:
        self.counts = counts
        self.sharpness = sharpness
        self.starts = starts
        self.random_state = random_state

    def fit_predict(self, X: np.ndarray) -> np.ndarray:
        models = (KMeans(count, n_init=self.starts, random_state=self.random_state) for count in self.counts)
        return clearest(X, [model.fit_predict(X) for model in models], self.sharpness)


def build(trial: BaseTrial, task: ClusterTask) -> Means:
    return Means(counts_to_try(task), suggest_sharpness(trial, task), trial.suggest_int("starts", 2, 4))


@hookimpl
def workbench_clusterers() -> list[Clusterer]:
    return [Clusterer("kmeans", build)]
