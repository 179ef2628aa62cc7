"""The mean of the members' ranks, for AUC. Ho, Hull and Srihari 1994, "Decision combination" (the Borda count).

A rank is a place among the member's training predictions, so no row's result depends on the other rows.
"""

from typing import Self

import numpy as np

from workbench import Combiner, hookimpl
from workbench_plugins.learners._lookup import interpolated

MOST_KNOTS = 2000


class RankMean:
    def fit(self, predictions: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.weights_ = np.ones(len(predictions))
        self.scales_ = [_scale(member[:, 1], sample_weight) for member in predictions]
        return self

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        mean = interpolated(predictions[..., 1].T, self.scales_).mean(axis=1)
        return np.column_stack([1 - mean, mean])


def _scale(probabilities: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Some of the distinct values, and the share of the rows below each."""
    values, places = np.unique(probabilities, return_inverse=True)
    counts = np.bincount(places, weights)
    knots = np.linspace(0, len(values) - 1, min(len(values), MOST_KNOTS)).round().astype(int)
    return values[knots], (counts.cumsum() - counts / 2)[knots] / counts.sum()


@hookimpl
def workbench_combiners() -> list[Combiner]:
    return [
        Combiner(
            "rank_mean",
            lambda trial, task: RankMean(),
            tasks={"binary"},
            returns_scores=True,
            late=True,
            keeps={"monotone"},
        )
    ]
