"""Metrics of probabilities. With more than two classes, rankings are averaged over each class against the rest."""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score

from workbench import Metric, hookimpl


def log_loss(y: np.ndarray, probabilities: np.ndarray) -> float:
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    return float(-np.log(np.maximum(probabilities[np.arange(len(y)), y], np.finfo(float).eps)).mean())


def roc_auc(y: np.ndarray, probabilities: np.ndarray) -> float:
    return _each_against_the_rest(_mann_whitney, y, probabilities)


def average_precision(y: np.ndarray, probabilities: np.ndarray) -> float:
    return _each_against_the_rest(average_precision_score, y, probabilities)


def _mann_whitney(is_positive: np.ndarray, scores: np.ndarray) -> float:
    positives, negatives = int(is_positive.sum()), int((~is_positive).sum())
    return (rankdata(scores)[is_positive].sum() - positives * (positives + 1) / 2) / (positives * negatives)


def _each_against_the_rest(binary: Callable[..., float], y: np.ndarray, probabilities: np.ndarray) -> float:
    present = np.unique(y)
    if len(present) < 2:
        return float("nan")
    if probabilities.ndim == 1:
        return float(binary(y == 1, probabilities))
    return float(np.mean([binary(y == label, probabilities[:, label]) for label in present]))


@hookimpl
def workbench_metrics() -> list[Metric]:
    return [
        Metric("roc_auc", roc_auc, needs="probabilities"),
        Metric("average_precision", average_precision, needs="probabilities"),
        Metric("log_loss", log_loss, needs="probabilities", greater_is_better=False),
    ]
