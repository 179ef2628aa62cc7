"""Metrics of probabilities. With more than two classes, rankings are averaged over each class against the rest."""

from collections.abc import Callable

import numpy as np
from sklearn.metrics import average_precision_score

from workbench import Metric, hookimpl


def log_loss(y: np.ndarray, probabilities: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    losses = -np.log(np.maximum(probabilities[np.arange(len(y)), y], np.finfo(float).eps))
    return float(np.average(losses, weights=sample_weight))


def roc_auc(y: np.ndarray, probabilities: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    return _each_against_the_rest(_mann_whitney, y, probabilities, sample_weight)


def average_precision(y: np.ndarray, probabilities: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    return _each_against_the_rest(average_precision_score, y, probabilities, sample_weight)


def _mann_whitney(is_positive: np.ndarray, scores: np.ndarray, sample_weight: np.ndarray | None) -> float:
    """The share of pairs in which the positive scores higher, with ties counting half."""
    places = np.unique(scores, return_inverse=True)[1]
    negatives, positives = np.bincount(2 * places + is_positive, sample_weight, 2 * places.max() + 2).reshape(-1, 2).T
    return positives @ (negatives.cumsum() - negatives / 2) / (positives.sum() * negatives.sum())


def _each_against_the_rest(
    binary: Callable[..., float], y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None
) -> float:
    present = np.flatnonzero(np.bincount(y, weights))
    if len(present) < 2:
        return float("nan")
    if probabilities.ndim == 1:
        return float(binary(y == 1, probabilities, sample_weight=weights))
    return float(np.mean([binary(y == label, probabilities[:, label], sample_weight=weights) for label in present]))


@hookimpl
def workbench_metrics() -> list[Metric]:
    return [
        Metric("roc_auc", roc_auc, needs="probabilities"),
        Metric("average_precision", average_precision, needs="probabilities"),
        Metric("log_loss", log_loss, needs="probabilities", greater_is_better=False),
    ]
