"""Whether a row's neighbours flatter it, as those of its own group or time do.

A kernel tuned on each row's neighbours would then learn to recognise groups. The host's splits keep such rows
together, which both shows that they exist and gives the rows to tune on in their place.
"""

import numpy as np

from workbench_plugins.learners._estimator import Splits
from workbench_plugins.learners._kernel import TEST, TRAIN, distances

JUDGED_ROWS = 200
CANDIDATES = 5000
SURE = 5  # standard errors


def roles_in(cv: Splits, rows: int) -> np.ndarray:
    """Return each row's role in each split, shaped (splits, rows): TRAIN, TEST, or 0 for neither."""
    roles = np.zeros((len(cv), rows), np.int8)
    for role, (train, test) in zip(roles, cv, strict=True):
        role[train] = TRAIN
        role[test] = TEST
    return roles


def are_tied(X: np.ndarray, roles: np.ndarray) -> bool:
    """The splits run forward in time, or nearest neighbours share a fold more often than chance allows.

    The rows must come in a random order.
    """
    if not len(roles):
        return False
    if not (roles == TEST).any(axis=0).all():
        return True
    folds = (roles == TEST).argmax(axis=0)
    away = distances(X[:JUDGED_ROWS], X[:CANDIDATES])
    np.fill_diagonal(away, np.inf)
    together = np.mean(folds[away.argmin(axis=1)] == folds[: len(away)])
    chance = ((np.bincount(folds) / len(folds)) ** 2).sum()
    # Neighbours often come in pairs, which doubles the variance.
    return bool(together > chance + SURE * np.sqrt(2 * chance * (1 - chance) / len(away)))
