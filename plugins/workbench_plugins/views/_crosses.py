"""Pairs and triples of columns whose levels, taken together, say more about the target than they do apart.

CatBoost finds such combinations as it grows its trees (Prokhorenkova et al. 2018). Here they are chosen beforehand.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from workbench import Columns
from workbench_plugins.learners._lookup import places_among
from workbench_plugins.views._columns import PRIOR_ROWS, keys_of
from workbench_plugins.views._lesson import Lesson

MOST_COLUMNS = 12  # those with the most levels: trees cross the others well enough
MOST_CROSSES = 24
MOST_KEYS = 3_000_000  # rows times crosses
JUDGED_ROWS = 30_000
JUDGED_CLASSES = 3
EXTENDED = 6  # of the best pairs, each by every other column
EVIDENCE = 2.0  # standard errors
SWEEPS = 2
LARGEST_KEY = 2.0**53  # that a double holds exactly

Cross = tuple[int, ...]


class Crosses:
    """A key for each cross: a whole number that stands for its columns' levels."""

    def fit_transform(self, table: pd.DataFrame, numbers: list[str], lesson: Lesson) -> np.ndarray:
        """Any category may take part, and the `numbers`."""
        rows = np.random.default_rng(0).permutation(len(table))[:JUDGED_ROWS]
        levels = table[[*table.select_dtypes("category"), *numbers]].iloc[rows].nunique().astype(int)
        tried = levels[levels > 1].nlargest(MOST_COLUMNS).index
        self.names_ = [name for name in levels.index if name in tried]
        self.strides_ = np.empty((len(self.names_), 0))
        if len(self.names_) < 2:
            return np.empty((len(table), 0))
        columns = Columns.of(table[self.names_])
        self.knots_ = [_knots(columns[name]) for name in self.names_ if name in numbers]
        sizes = [len(dtype.categories) for dtype in columns.dtypes[columns.kinds == "category"]]
        counts = np.array([*sizes, *map(len, self.knots_)]) + 1.0
        codes = self._codes(columns)
        targets = lesson.targets(JUDGED_CLASSES)
        weights = np.ones(len(rows)) if lesson.weights is None else lesson.weights[rows]
        most = min(MOST_CROSSES // targets.shape[1], MOST_KEYS // len(table) + 1)
        crosses = _telling(codes[rows], counts, targets[rows], weights)[:most]
        self.strides_ = np.array([_strides(counts, cross) for cross in crosses]).reshape(-1, len(counts)).T
        return codes @ self.strides_

    def transform(self, table: Columns) -> np.ndarray:
        return self._codes(table.take(table.places(self.names_))) @ self.strides_

    def _codes(self, columns: Columns) -> np.ndarray:
        """A blank has a level of its own, and a new number counts as the nearest known one."""
        numbers = [places_among(self.knots_, columns.take(columns.kinds == "number").values)] if self.knots_ else []
        return np.hstack([keys_of(columns) + 1, *numbers], dtype=float)


def _knots(column: np.ndarray) -> np.ndarray:
    values = np.unique(column[~np.isnan(column)])
    return np.append(values[:-1] + np.diff(values) / 2, np.finfo(float).max)


def _strides(counts: np.ndarray, cross: Cross) -> np.ndarray:
    strides = np.zeros(len(counts))
    strides[list(cross)] = np.cumprod([1.0, *counts[list(cross[:-1])]])
    return strides


def _telling(codes: np.ndarray, counts: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> list[Cross]:
    """The clearest first. A pair must add to all the single columns, and a triple to its pair as well."""

    def groups_of(*cross: int) -> np.ndarray:
        return pd.factorize(codes @ _strides(counts, cross))[0]

    columns = list(range(len(counts)))
    residuals = targets - np.average(targets, axis=0, weights=weights)
    effects = np.zeros((len(columns), *residuals.shape))
    for column in columns * SWEEPS:
        residuals += effects[column]
        effects[column] = _means_of_others(groups_of(column), residuals, weights)
        residuals -= effects[column]
    evidence: dict[Cross, float] = {
        pair: _evidence(groups_of(*pair), residuals, weights) for pair in combinations(columns, 2)
    }
    for pair in _clearest(evidence)[:EXTENDED]:
        rest = residuals - _means_of_others(groups_of(*pair), residuals, weights)
        for triple in {tuple(sorted({*pair, column})) for column in columns} - {pair}:
            if counts[list(triple)].prod() < LARGEST_KEY:
                evidence[triple] = min(_evidence(groups_of(*triple), rest, weights), evidence.get(triple, np.inf))
    return _clearest(evidence)


def _clearest(evidence: dict[Cross, float]) -> list[Cross]:
    return sorted((one for one in evidence if evidence[one] > EVIDENCE), key=lambda one: (-evidence[one], one))


def _means_of_others(groups: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the shrunken mean of the other rows of its group."""
    weighted = residuals * weights[:, None]
    sums = np.column_stack([np.bincount(groups, one)[groups] for one in weighted.T])
    return (sums - weighted) / (np.bincount(groups, weights)[groups] - weights + PRIOR_ROWS)[:, None]


def _evidence(groups: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> float:
    """The evidence that rows of one group err alike, in standard errors. Each pair of rows counts twice in the sum."""
    agreement = (residuals * _means_of_others(groups, residuals, weights)).sum(axis=1) * weights
    return float(agreement.sum() / (np.sqrt(2 * agreement @ agreement) + 1e-12))
