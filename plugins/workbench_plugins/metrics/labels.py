"""Metrics of labels. They count pairs directly, since tuning a threshold calls them thousands of times."""

import numpy as np

from workbench import Metric, hookimpl


def confusion(y: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray | None = None) -> np.ndarray:
    """Counts by true class (rows) and predicted class (columns)."""
    size = max(y.max(), labels.max(), 1) + 1
    return np.bincount(y * size + labels, sample_weight, size**2).reshape(size, size)


def accuracy(y: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    return float(np.average(y == labels, weights=sample_weight))


def balanced_accuracy(y: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    counts = confusion(y, labels, sample_weight)
    present = counts.any(axis=1)
    return float(np.mean(counts.diagonal()[present] / counts.sum(axis=1)[present]))


def f1(y: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    counts = confusion(y, labels, sample_weight)
    return float(2 * counts[1, 1] / (counts[1].sum() + counts[:, 1].sum() or 1))


def macro_f1(y: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    counts = confusion(y, labels, sample_weight)
    totals = counts.sum(axis=0) + counts.sum(axis=1)
    return float(np.mean(2 * counts.diagonal()[totals > 0] / totals[totals > 0]))


def matthews(y: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """Matthews 1975, and Gorodkin 2004 for more classes."""
    counts = confusion(y, labels, sample_weight)
    shares = counts / counts.sum()
    true = shares.sum(axis=1)
    said = shares.sum(axis=0)
    spread = (1 - true @ true) * (1 - said @ said)
    return float((shares.trace() - true @ said) / np.sqrt(spread)) if spread > 1e-15 else 0.0


def quadratic_kappa(y: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """Cohen 1968. A miss costs the square of its distance in rank."""
    counts = confusion(y, labels, sample_weight)
    costs = np.subtract.outer(np.arange(len(counts)), np.arange(len(counts))) ** 2
    by_chance = counts.sum(axis=1) / counts.sum() @ costs @ counts.sum(axis=0)
    return float(1 - (costs * counts).sum() / by_chance) if by_chance else float("nan")


@hookimpl
def workbench_metrics() -> list[Metric]:
    return [
        Metric("accuracy", accuracy),
        Metric("balanced_accuracy", balanced_accuracy),
        Metric("f1", f1, tasks={"binary"}),
        Metric("macro_f1", macro_f1),
        Metric("matthews", matthews),
        Metric("quadratic_kappa", quadratic_kappa, ordinal=True),
    ]
