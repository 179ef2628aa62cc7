"""Splits: lists of training and test rows."""

from typing import NamedTuple

import numpy as np


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def make_folds(y: np.ndarray, count: int, seed: int) -> list[Split]:
    """Folds that each hold a like share of every class, or of every range of values."""
    count = min(count, len(y))
    generator = np.random.default_rng(seed)
    order = np.lexsort((generator.random(len(y)), y))
    # Deal the sorted rows like cards, shuffling each round so that no fold always gets the largest.
    rounds = generator.permuted(np.tile(np.arange(count), (len(y) // count + 1, 1)), axis=1)
    fold_of = np.empty(len(y), int)
    fold_of[order] = rounds.ravel()[: len(y)] if y.dtype.kind == "f" else np.arange(len(y)) % count
    return [Split(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(count)]


def make_holdout(y: np.ndarray, share: float, seed: int) -> Split:
    """One split that tests this share of every class, or of every range of values."""
    order = np.lexsort((np.random.default_rng(seed).random(len(y)), y))
    is_test = np.diff(np.floor(np.arange(len(y) + 1) * share)) > 0
    return Split(np.sort(order[~is_test]), np.sort(order[is_test]))
