"""Agglomerative clustering by least added variance, cut by silhouette. Ward 1963."""

import numpy as np
from optuna.trial import BaseTrial
from scipy.cluster.hierarchy import fcluster, linkage

from workbench import Clusterer, ClusterTask, hookimpl
from workbench_plugins.clusterers._counts import clearest, counts_to_try, suggest_sharpness


class Agglomerative:
    def __init__(self, counts: range, sharpness: float) -> None:
        self.counts = counts
        self.sharpness = sharpness

    def fit_predict(self, X: np.ndarray) -> np.ndarray:
        tree = linkage(X, "ward")  # the other linkages spend their clusters on outliers
        return clearest(X, [fcluster(tree, count, "maxclust") for count in self.counts], self.sharpness)


def build(trial: BaseTrial, task: ClusterTask) -> Agglomerative:
    return Agglomerative(counts_to_try(task), suggest_sharpness(trial, task))


@hookimpl
def workbench_clusterers() -> list[Clusterer]:
    return [Clusterer("agglomerative", build)]
