"""Choosing the number of clusters, for the methods that must be told it."""

from collections.abc import Sequence

import numpy as np
from optuna.trial import BaseTrial
from sklearn.metrics import pairwise_distances, silhouette_score

from workbench import ClusterTask

MOST_CLUSTERS = 20
ROWS_A_CLUSTER = 3  # at the least, on average
JUDGED_ROWS = 800


def counts_to_try(task: ClusterTask) -> range:
    if task.n_clusters:
        count = min(task.n_clusters, task.n_rows)
        return range(count, count + 1)
    return range(2, min(MOST_CLUSTERS, max(task.n_rows // ROWS_A_CLUSTER, 2)) + 1)


def suggest_sharpness(trial: BaseTrial, task: ClusterTask) -> float:
    return 0.0 if task.n_clusters else trial.suggest_float("sharpness", 0.5, 2.0)


def clearest(X: np.ndarray, clusterings: Sequence[np.ndarray], sharpness: float) -> np.ndarray:
    """The one of these ever finer clusterings with the widest silhouette (Rousseeuw 1987), plus a reward for its fall.

    The silhouette alone takes two clusters that lie near each other for one. It falls most when a true one is cut.
    """
    judged = np.random.default_rng(0).permutation(len(X))[:JUDGED_ROWS]
    distances = pairwise_distances(X[judged])

    def width(labels: np.ndarray) -> float:
        is_defined = 1 < len(np.unique(labels)) < len(labels)
        return silhouette_score(distances, labels, metric="precomputed") if is_defined else 0.0

    widths = np.array([width(labels[judged]) for labels in clusterings])
    return clusterings[int(np.argmax(widths - sharpness * np.diff(widths, append=widths[-1])))]
