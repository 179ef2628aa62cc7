"""Cohen's kappa as probabilities expect it, which is far steadier than counting a rare class's few rows."""

import numpy as np

EVIDENCE = 2.0  # standard errors


def expected(probabilities: np.ndarray, shares: np.ndarray, decided: np.ndarray) -> float:
    """The mean kappa of these decisions over the classes, each against the rest."""
    classes = probabilities.shape[1]
    shares = shares / shares.sum()
    found = np.bincount(decided, shares * probabilities[np.arange(len(decided)), decided], classes)
    return float(_kappa(found, np.bincount(decided, shares, classes), shares @ probabilities).mean())


def best_threshold(probabilities: np.ndarray, shares: np.ndarray) -> float | None:
    """The best cut between two of the positive class's probabilities, or None if they are all equal."""
    levels, places = np.unique(probabilities, return_inverse=True)
    if len(levels) == 1:
        return None
    shares = shares / shares.sum()
    positives = shares @ probabilities
    passed = np.bincount(places, shares).cumsum()[:-1]
    missed = np.bincount(places, shares * probabilities).cumsum()[:-1]
    best = _kappa(positives - missed, 1 - passed, positives).argmax()
    return float(levels[best : best + 2].mean())


def tell_classes_apart(y: np.ndarray, shares: np.ndarray, probabilities: np.ndarray) -> bool:
    """Whether the true classes get clearly more probability than shuffled ones would.

    If not, the probabilities are all alike, and a threshold among them could flag no new row or every one.
    """
    shares = shares / len(y)
    priors = np.bincount(y, shares, probabilities.shape[1])
    excess = probabilities - shares @ probabilities
    excess -= (excess @ priors)[:, None]
    lead = shares @ excess[np.arange(len(y)), y]
    return bool(lead > EVIDENCE * np.sqrt(shares**2 @ excess**2 @ priors))


def _kappa(found: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Cohen 1960: F1, less what chance would find. The arguments are shares of all rows."""
    by_chance = predicted * actual
    return 2 * (found - by_chance) / np.maximum(predicted + actual - 2 * by_chance, 1e-12)
