"""scikit-learn's fitted models as plain arrays, which open under any later version, and which an export can follow.

Each has the methods of its original that predict. `_saving.py` makes them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from workbench_plugins.learners._chunks import in_chunks
from workbench_plugins.learners._distances import Nearest, sizes_of, squared_distances, weighted_median
from workbench_plugins.learners._estimator import Caching
from workbench_plugins.learners._grove import Grove, leaf_values
from workbench_plugins.learners._lookup import looked_up
from workbench_plugins.learners._network import softmax

VALUES_AT_ONCE = 500_000


class FromScores:
    """`_scores` is shaped (rows, outputs): one value, the second class's log odds, or a logit for each class."""

    def _scores(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the scores, which in regression are the values."""
        return self.decision_function(X)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        scores = self._scores(X)
        return softmax(scores * np.arange(2.0) if scores.shape[1] == 1 else scores)


@dataclass
class Line(FromScores):
    coefficients: np.ndarray
    intercepts: np.ndarray

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coefficients + self.intercepts


@dataclass
class Gaussians(FromScores):
    means: np.ndarray
    variances: np.ndarray
    priors: np.ndarray

    def _scores(self, X: np.ndarray) -> np.ndarray:
        levels = np.log(self.priors) - np.log(self.variances).sum(axis=1) / 2
        gaps = [np.square(X - mean) @ (1 / variance) for mean, variance in zip(self.means, self.variances, strict=True)]
        return levels - np.column_stack(gaps) / 2


@dataclass
class Boosted(FromScores):
    """Each round has `trees_a_round` trees, whose leaves' values stand side by side."""

    grove: Grove
    start: np.ndarray
    trees_a_round: int = 1

    def _scores(self, X: np.ndarray) -> np.ndarray:
        def of(rows: slice) -> np.ndarray:
            leaves = leaf_values(self.grove, X[rows])
            count = self.trees_a_round
            if count == 1:
                return leaves.sum(axis=0)
            return leaves.reshape(len(leaves) // count, count, leaves.shape[1]).sum(axis=0).T

        size = VALUES_AT_ONCE // (len(self.grove["roots"]) * self.grove["values"].shape[1]) + 1
        return self.start + in_chunks(of, X.shape[0], size)


@dataclass
class Tree:
    grove: Grove

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X)[:, 0]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return leaf_values(self.grove, X)[0]


@dataclass
class MedianOfTrees:
    grove: Grove
    weights: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        def of(rows: slice) -> np.ndarray:
            values = leaf_values(self.grove, X[rows])[..., 0].T
            return weighted_median(values, np.zeros_like(values) + self.weights)

        return in_chunks(of, X.shape[0], VALUES_AT_ONCE // len(self.weights))


@dataclass
class SupportVectors(FromScores):
    vectors: np.ndarray
    gamma: float
    weights: np.ndarray
    intercepts: np.ndarray

    def _scores(self, X: np.ndarray) -> np.ndarray:
        sizes = sizes_of(self.vectors)

        def of(rows: slice) -> np.ndarray:
            return np.exp(-self.gamma * squared_distances(X[rows].astype(float), self.vectors, sizes)) @ self.weights

        return in_chunks(of, X.shape[0], VALUES_AT_ONCE // (len(sizes) + 1) + 1) + self.intercepts


@dataclass
class Neighbours(Caching):
    points: np.ndarray
    count: int
    targets: np.ndarray  # a value, or an indicator for each class

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X)[:, 0]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return looked_up(self.targets, self._nearest.to(X)[1]).mean(axis=1, dtype=float)

    @cached_property
    def _nearest(self) -> Nearest:
        return Nearest(self.points, self.count)


@dataclass
class Rescaled:
    model: Any
    scale: float
    centre: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict(X) * self.scale + self.centre


class Wrapper:
    """Made of base learners, which may be of a kind that holds training rows."""

    @property
    def stores_rows(self) -> bool:
        return _stores_rows(self)


@dataclass
class Committee(Wrapper):
    models: list[Any]
    columns: list[np.ndarray]
    classes: list[np.ndarray]  # for each, from the classes that it saw to all

    def predict(self, X: np.ndarray) -> np.ndarray:
        return _mean(one.predict(X[:, own]) for one, own in zip(self.models, self.columns, strict=True))

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        parts = zip(self.models, self.columns, self.classes, strict=True)
        return _mean(one.predict_proba(X[:, own]) @ classes for one, own, classes in parts)


@dataclass
class SideBySide(Wrapper):
    """Two-class models. A number stands for one that saw a single class."""

    models: list[Any]

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        scores = self._each(X, lambda one: one.decision_function(X))
        return scores if self.models[1:] else scores[:, 0]

    def chances(self, X: np.ndarray) -> np.ndarray:
        return self._each(X, lambda one: one.predict_proba(X)[:, 1])

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        chances = self.chances(X)
        return chances / chances.sum(axis=1, keepdims=True) if self.models[1:] else np.hstack([1 - chances, chances])

    def _each(self, X: np.ndarray, output: Callable[[Any], np.ndarray]) -> np.ndarray:
        return np.column_stack([0 * X[:, 0] + one if np.isscalar(one) else output(one) for one in self.models])


@dataclass
class PairVotes(Wrapper):
    """Each pair of classes has a vote, and the sums of the scores break ties."""

    pairs: Any
    classes: int
    has_scores: bool = True  # or else probabilities

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        scores = self.pairs.decision_function(X) if self.has_scores else self.pairs.chances(X)
        scores = scores[:, None] if scores.ndim == 1 else scores
        first, second = np.eye(self.classes)[np.array(list(combinations(range(self.classes), 2))).T]
        votes = (scores > (0 if self.has_scores else 0.5)) @ (second - first) + first.sum(axis=0)
        sums = scores @ (second - first)
        tallies = votes + sums / (3 * (np.abs(sums) + 1))
        return tallies[:, 1] if self.classes == 2 else tallies


@dataclass
class CodeWords(Wrapper):
    bits: SideBySide
    words: np.ndarray
    has_scores: bool

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        bits = np.tanh(self.bits.decision_function(X)) if self.has_scores else self.bits.chances(X)
        return -squared_distances(bits, self.words, sizes_of(self.words))


def _stores_rows(model: Any) -> bool:
    match model:
        case Committee(models=parts) | SideBySide(models=parts):
            return any(map(_stores_rows, parts))
        case Rescaled(model=part) | PairVotes(pairs=part) | CodeWords(bits=part):
            return _stores_rows(part)
    return isinstance(model, SupportVectors | Neighbours)


def _mean(outputs: Iterable[np.ndarray]) -> np.ndarray:
    return np.stack(list(outputs)).mean(axis=0)
