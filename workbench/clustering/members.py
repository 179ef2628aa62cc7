"""One member of a consensus: a clusterer, with settings drawn at random, on a sample of the rows. Runs in workers."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import optuna
from sklearn.metrics import pairwise_distances_argmin

from workbench.api.errors import UserError
from workbench.api.records import Clusterer, ClusterTask
from workbench.fitting.learner import seeded
from workbench.fitting.proposal import propose

SAMPLE_SHARE = 0.8
SAMPLE_ROWS = (30, 2000)  # the fewest and the most
NOISE = -1


def fit_clusterer(record: Clusterer, task: ClusterTask, X: np.ndarray, seed: int) -> tuple[dict[str, Any], np.ndarray]:
    """Its settings, and every row's cluster. Unsampled rows and noise go with the nearest row that has a cluster."""
    size = int(np.clip(SAMPLE_SHARE * len(X), *SAMPLE_ROWS))
    sample = np.sort(np.random.default_rng(seed).permutation(len(X))[:size])
    task = replace(task, n_rows=len(sample), seed=seed)
    settings = propose(lambda trial: record.build(trial, task), [], {}, seed).settings
    built = record.build(optuna.trial.FixedTrial(settings), task)
    if isinstance(built, type) or not hasattr(built, "fit_predict"):
        raise UserError(f"Its build function must return an object with a fit_predict method, not {built!r}.")
    with warnings.catch_warnings(action="ignore"):  # such as of convergence: one member need not be good
        found = _checked(seeded(built, seed).fit_predict(X[sample]), len(sample))
    labels, placed = np.zeros(len(X), np.int32), sample[found != NOISE]
    if len(placed):
        labels[placed] = np.unique(found[found != NOISE], return_inverse=True)[1]
        if len(rest := np.setdiff1d(np.arange(len(X)), placed)):
            labels[rest] = labels[placed[pairwise_distances_argmin(X[rest], X[placed])]]
    return settings, labels


def _checked(found: Any, rows: int) -> np.ndarray:
    labels = np.asarray(found)
    if labels.shape != (rows,):
        raise UserError(f"Its labels have the shape {labels.shape}, not {(rows,)}. Return one for each row.")
    if labels.dtype.kind not in "biuf" or not (np.isfinite(labels) & (labels == labels // 1)).all():
        raise UserError("Its labels are not all whole numbers. Number the clusters, with -1 for noise.")
    return labels
