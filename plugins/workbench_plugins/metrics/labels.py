"""Metrics of labels. They count pairs directly, since tuning a threshold calls them thousands of times."""

import numpy as np

from workbench import Metric, hookimpl


def confusion(y: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Counts by true class (rows) and predicted class (columns)."""
    size = max(y.max(), labels.max(), 1) + 1
    return np.bincount(y * size + labels, minlength=size**2).reshape(size, size)


def accuracy(y: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(y == labels))


def balanced_accuracy(y: np.ndarray, labels: np.ndarray) -> float:
    counts = confusion(y, labels)
    present = counts.any(axis=1)
    return float(np.mean(counts.diagonal()[present] / counts.sum(axis=1)[present]))


def f1(y: np.ndarray, labels: np.ndarray) -> float:
    counts = confusion(y, labels)
    return float(2 * counts[1, 1] / max(counts[1].sum() + counts[:, 1].sum(), 1))


def macro_f1(y: np.ndarray, labels: np.ndarray) -> float:
    counts = confusion(y, labels)
    totals = counts.sum(axis=0) + counts.sum(axis=1)
    return float(np.mean(2 * counts.diagonal()[totals > 0] / totals[totals > 0]))


def matthews(y: np.ndarray, labels: np.ndarray) -> float:
    """Matthews 1975, and Gorodkin 2004 for more classes."""
    shares = confusion(y, labels) / len(y)
    true, said = shares.sum(axis=1), shares.sum(axis=0)
    spread = (1 - true @ true) * (1 - said @ said)
    return float((shares.trace() - true @ said) / np.sqrt(spread)) if spread > 1e-15 else 0.0


def quadratic_kappa(y: np.ndarray, labels: np.ndarray) -> float:
    """Cohen 1968. A miss costs the square of its distance in rank."""
    by_chance = y.var() + labels.var() + (y.mean() - labels.mean()) ** 2
    return float(1 - np.mean((y - labels) ** 2) / by_chance) if by_chance else float("nan")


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
