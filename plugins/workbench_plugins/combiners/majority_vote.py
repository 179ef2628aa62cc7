"""One member, one vote. Lam and Suen 1997, "Application of majority voting to pattern recognition"."""

from typing import Self

import numpy as np

from workbench import Combiner, hookimpl
from workbench_plugins.combiners._pooling import votes, with_ties_broken


class MajorityVote:
    def fit(self, predictions: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """It learns nothing from the rows, so it holds under any `sample_weight`."""
        self.weights_ = np.ones(len(predictions))
        return self

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return with_ties_broken(np.tensordot(self.weights_, votes(predictions), axes=1), predictions)


@hookimpl
def workbench_combiners() -> list[Combiner]:
    tasks = {"binary", "multiclass"}
    return [Combiner("majority_vote", lambda trial, task: MajorityVote(), tasks=tasks, returns_scores=True, late=True)]
