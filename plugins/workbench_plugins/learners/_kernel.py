"""A kernel whose distances are learnt from the data, as a Gaussian process learns them.

Rasmussen and Williams 2006, "Gaussian processes for machine learning", chapter 5; Chen et al. 2020 for the
mini-batches. Learning is in single precision, which is twice as fast.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

BATCH = 320
SAMPLE = 4 * BATCH  # a batch is one row's neighbours in a sample of at least this, so that fine detail counts
SAMPLE_CELLS = 400_000
SMALLEST_NOISE = 3e-4  # which single precision can still solve for
FURTHEST = 15  # beyond this, products become subnormal numbers, which are very slow
TRAIN = 1
TEST = 2


@dataclass
class Kernel:
    """Matern's, of order 3/2 if smooth and else 1/2, between rows that are scaled and then perhaps mixed."""

    smooth: bool
    scales: np.ndarray
    mixing: np.ndarray | None
    noise: float = 0.1
    _misfit: float = 0.0

    def points(self, X: np.ndarray) -> np.ndarray:
        return X * self.scales if self.mixing is None else (X * self.scales) @ self.mixing

    def at(self, away: np.ndarray) -> np.ndarray:
        away = np.minimum(away, FURTHEST)
        gram = np.exp(-away)
        if self.smooth:
            gram += gram * away
        return gram

    def factor(self, away: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Cholesky's upper factor, for these distances among the training rows. A light row is a noisy one."""
        noise = self.noise if weights is None else np.maximum(self.noise / weights, SMALLEST_NOISE)
        gram = self.at(away)
        for extra in (0, 1e-3, 1e-1, 10):  # rounding can leave it short of positive definite
            np.fill_diagonal(gram, 1 + noise + extra)
            factor, trouble = scipy.linalg.lapack.spotrf(gram.T)
            if not trouble:
                break
        return factor

    def learn(
        self,
        X: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None,
        criterion: str | np.ndarray,
        rotation: float,
        steps: int,
        seed: int | None,
        deadline: float,
    ) -> None:
        """Adam's steps, shrinking to nothing by the deadline.

        The criterion is the "likelihood", the "leave_one_out" error, or the error on splits given as rows' roles.
        """
        began = time.monotonic()
        means = [0.0] * 3
        squares = [0.0] * 3
        # The nearest of many tied rows would all be on one side of every split.
        size = max(SAMPLE, SAMPLE_CELLS // X.shape[1]) if isinstance(criterion, str) else SAMPLE
        for step, batch in enumerate(self._batches(X, weights, size, np.random.default_rng(seed)), start=1):
            progress = max(step / (steps + 1), (time.monotonic() - began) / max(deadline - began, 1e-3))
            if progress >= 1:
                return
            if not np.ptp(targets[batch], axis=0).any():
                continue
            moves = []
            measure = criterion if isinstance(criterion, str) else criterion[:, batch]
            for place, slope in enumerate(self._slopes(X[batch], targets[batch], measure)):
                means[place] = 0.7 * means[place] + 0.3 * slope
                squares[place] = 0.95 * squares[place] + 0.05 * slope**2
                # Sharing some of the size keeps a column with a faint slope from moving as far as the others.
                size = (squares[place] + 0.3 * np.mean(squares[place])) / (1 - 0.95**step)
                moves.append((progress - 1) * means[place] / (np.sqrt(size) + 1e-12))
            self.scales *= np.exp(0.3 * moves[0])
            self.noise = max(self.noise * math.exp(0.4 * moves[1]), SMALLEST_NOISE)
            if self.mixing is not None:
                self.mixing += rotation / X.shape[1] ** 0.5 * moves[2]

    def _typical(self, misfit: float) -> float:
        """A running mean over batches: divided by its own misfit, an easy batch would count as much as a hard one."""
        self._misfit += (misfit - self._misfit) / 4 if self._misfit else misfit
        return self._misfit + 1e-9

    def _batches(
        self, X: np.ndarray, weights: np.ndarray | None, size: int, generator: np.random.Generator
    ) -> Iterator[np.ndarray]:
        while True:
            sample = generator.permutation(len(X))
            if weights is not None:  # a row's chance of taking part follows its weight, up to twice the mean
                sample = sample[generator.random(len(X)) * min(weights.max(), 2 * weights.mean()) < weights[sample]]
            sample = sample[:size]
            points = self.points(X[sample])
            yield sample[distances(points[:1], points)[0].argsort()[:BATCH]]

    def _slopes(self, X: np.ndarray, targets: np.ndarray, criterion: str | np.ndarray) -> list[Any]:
        """The slopes of the criterion's logarithm: at the logarithms of the scales and the noise, and at the mixing."""
        X = X - X.mean(axis=0)
        targets = targets - targets.mean(axis=0)
        points = self.points(X)
        away = np.minimum(distances(points, points), FURTHEST)
        if isinstance(criterion, str):
            at_gram = self._slope_within(away, targets, criterion)
        else:
            at_gram = self._slope_across(away, targets, criterion)
        pulls = at_gram * np.exp(-away)
        if not self.smooth:
            pulls /= away + 1e-3
        np.fill_diagonal(pulls, 0)
        at_points = 2 * (pulls @ points - pulls.sum(axis=1)[:, None] * points)
        at_noise = at_gram.trace() * self.noise
        scaled = X * self.scales
        if self.mixing is None:
            return [(scaled * at_points).sum(axis=0), at_noise]
        return [(scaled * (at_points @ self.mixing.T)).sum(axis=0), at_noise, scaled.T @ at_points]

    def _slope_within(self, away: np.ndarray, targets: np.ndarray, criterion: str) -> np.ndarray:
        """The slope at the Gram matrix, where every row is judged by all the others."""
        root = scipy.linalg.lapack.strtri(self.factor(away))[0]
        inverse = root @ root.T
        weights = inverse @ targets
        if criterion == "likelihood":
            return inverse / len(away) - weights @ weights.T / self._typical(np.vdot(weights, targets))
        diagonal = inverse.diagonal()[:, None]
        errors = weights / diagonal
        cross = inverse @ (errors / diagonal) @ weights.T
        squared = (errors**2).sum(axis=1)
        return (2 * (inverse * (squared / diagonal.T)) @ inverse - cross - cross.T) / self._typical(squared.sum())

    def _slope_across(self, away: np.ndarray, targets: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """The slope at the Gram matrix, where each split's test rows are judged by its training rows."""
        slope = np.zeros_like(away)
        misfit = 0.0
        for role in roles:
            train = np.flatnonzero(role == TRAIN)
            test = np.flatnonzero(role == TEST)
            if len(train) and len(test):
                factor = (self.factor(away[np.ix_(train, train)]), False)
                across = self.at(away[np.ix_(test, train)])
                weights = scipy.linalg.cho_solve(factor, targets[train], check_finite=False)
                errors = across @ weights - targets[test]
                slope[np.ix_(test, train)] += errors @ weights.T
                slope[np.ix_(train, train)] -= (
                    scipy.linalg.cho_solve(factor, across.T @ errors, check_finite=False) @ weights.T
                )
                misfit += float((errors**2).sum())
        return (slope + slope.T) / self._typical(misfit)


def distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    middle = others.mean(axis=0)  # small numbers lose less to rounding
    some = some - middle
    others = others - middle
    squares = some @ (-2 * others).T
    squares += np.einsum("ij,ij->i", some, some)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.sqrt(np.abs(squares, out=squares), out=squares)
