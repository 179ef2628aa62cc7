"""A kernel whose distances are learnt from the data, as a Gaussian process learns them.

Rasmussen and Williams 2006, "Gaussian processes for machine learning", chapter 5; Chen et al. 2020 for the
mini-batches. Everything is in single precision, which is twice as fast.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

STEPS = 60
BATCH = 320
SAMPLE = 4 * BATCH  # a batch is one row's neighbours in such a sample, so that fine detail counts
SMALLEST_NOISE = 3e-4  # which single precision can still solve for
FURTHEST = 15  # beyond this, products become subnormal numbers, which are very slow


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
        gram = np.exp(np.negative(np.minimum(away, FURTHEST)))
        if self.smooth:
            gram += gram * np.minimum(away, FURTHEST)
        return gram

    def factor(self, away: np.ndarray) -> np.ndarray:
        """Cholesky's upper factor, for these distances among the training rows."""
        gram = self.at(away)
        for extra in (0, 1e-3, 1e-1, 10):  # rounding can leave it short of positive definite
            np.fill_diagonal(gram, 1 + self.noise + extra)
            factor, trouble = lapack.spotrf(gram.T)
            if not trouble:
                break
        return factor

    def learn(
        self, X: np.ndarray, targets: np.ndarray, criterion: str, rotation: float, seed: int | None, deadline: float
    ) -> None:
        """Adam's steps on the "likelihood" or the "leave_one_out" error, shrinking to nothing by the deadline."""
        began, means, squares = time.monotonic(), [0.0] * 3, [0.0] * 3
        for step, batch in enumerate(self._batches(X, np.random.default_rng(seed)), start=1):
            progress = max(step / (STEPS + 1), (time.monotonic() - began) / max(deadline - began, 1e-3))
            if progress >= 1:
                return
            if not np.ptp(targets[batch], axis=0).any():
                continue
            moves = []
            for place, slope in enumerate(self._slopes(X[batch], targets[batch], criterion)):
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

    def _batches(self, X: np.ndarray, generator: np.random.Generator) -> Iterator[np.ndarray]:
        while True:
            sample = generator.permutation(len(X))[:SAMPLE]
            points = self.points(X[sample])
            yield sample[distances(points[:1], points)[0].argsort()[:BATCH]]

    def _slopes(self, X: np.ndarray, targets: np.ndarray, criterion: str) -> list[Any]:
        """Of the criterion's logarithm: at the logarithms of the scales and the noise, and at the mixing."""
        X, targets = X - X.mean(axis=0), targets - targets.mean(axis=0)
        points = self.points(X)
        away = np.minimum(distances(points, points), FURTHEST)
        root = lapack.strtri(self.factor(away))[0]
        inverse = root @ root.T
        weights = inverse @ targets
        if criterion == "likelihood":
            at_gram = inverse / len(X) - weights @ weights.T / self._typical(np.vdot(weights, targets))
        else:
            diagonal = inverse.diagonal()[:, None]
            errors = weights / diagonal
            cross, squared = inverse @ (errors / diagonal) @ weights.T, (errors**2).sum(axis=1)
            at_gram = (2 * (inverse * (squared / diagonal.T)) @ inverse - cross - cross.T) / self._typical(
                squared.sum()
            )
        pulls = at_gram * np.exp(-away)
        if not self.smooth:
            pulls /= away + 1e-3
        np.fill_diagonal(pulls, 0)
        at_points, at_noise = 2 * (pulls @ points - pulls.sum(axis=1)[:, None] * points), at_gram.trace() * self.noise
        scaled = X * self.scales
        if self.mixing is None:
            return [(scaled * at_points).sum(axis=0), at_noise]
        return [(scaled * (at_points @ self.mixing.T)).sum(axis=0), at_noise, scaled.T @ at_points]


def distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    middle = others.mean(axis=0)  # small numbers lose less to rounding
    some, others = some - middle, others - middle
    squares = some @ (-2 * others).T
    squares += np.einsum("ij,ij->i", some, some)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.sqrt(np.abs(squares, out=squares), out=squares)
