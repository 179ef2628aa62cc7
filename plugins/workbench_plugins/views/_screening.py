"""Keeping only the likeliest numbers of a very wide table. Fan and Lv 2008, "Sure independence screening"."""

import numpy as np
import pandas as pd

from workbench_plugins.views._lesson import Lesson

SCREENED_FROM = 2000  # columns of numbers
KEPT = 200
MOST_CELLS = 30_000_000
MOST_CLASSES = 8
COLUMNS_AT_ONCE = 500


def screened(table: pd.DataFrame, lesson: Lesson) -> np.ndarray | None:
    """The places of the columns to keep: all that are not numbers, and those whose value or size follows the target."""
    is_number = np.array([dtype.kind == "f" for dtype in table.dtypes])
    places = np.flatnonzero(is_number)
    if len(places) < SCREENED_FROM:
        return None
    rows = np.sort(np.random.default_rng(0).permutation(len(table))[: MOST_CELLS // len(places)])
    targets = lesson.targets(MOST_CLASSES)[rows]
    weights = lesson.weights_of(rows)
    targets = (targets - np.average(targets, axis=0, weights=weights)) * (1 if weights is None else weights[:, None])
    merits = []
    for some in np.array_split(places, len(places) // COLUMNS_AT_ONCE + 1):
        values = _standardised(table.take(some, axis="columns").to_numpy(float)[rows]).clip(-3, 3)
        merits.append(np.maximum(*(((targets.T @ _standardised(X)) ** 2).sum(axis=0) for X in (values, abs(values)))))
    best = places[np.argsort(-np.concatenate(merits), kind="stable")[:KEPT]]
    return np.union1d(np.flatnonzero(~is_number), best)


def _standardised(X: np.ndarray) -> np.ndarray:
    is_known = ~np.isnan(X)
    centred = np.where(is_known, X - np.where(is_known, X, 0).sum(axis=0) / np.maximum(is_known.sum(axis=0), 1), 0)
    return centred / np.maximum(centred.std(axis=0), 1e-30)
