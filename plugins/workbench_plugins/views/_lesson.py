"""What a view may learn from: the training rows' targets and weights, and the host's splits of those rows."""

from dataclasses import dataclass

import numpy as np

from workbench_plugins.learners._estimator import Splits


@dataclass(frozen=True)
class Lesson:
    y: np.ndarray
    is_classification: bool
    cv: Splits
    weights: np.ndarray | None = None

    def targets(self, most_classes: int) -> np.ndarray:
        """The standardised values, or an indicator for each of the commonest classes."""
        if not self.is_classification:
            centred = self.y - np.average(self.y, weights=self.weights)
            return (centred / (np.sqrt(np.average(centred**2, weights=self.weights)) or 1))[:, None]
        commonest = np.argsort(-np.bincount(self.y, self.weights), kind="stable")
        return (self.y[:, None] == commonest[: 1 if len(commonest) == 2 else most_classes]).astype(float)

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def untested(self) -> np.ndarray:
        """The rows that nothing may be learnt for: the earliest in time order, or all if there are no splits."""
        is_untested = np.ones(len(self.y), bool)
        for _, test in self.cv:
            is_untested[test] = False
        return np.flatnonzero(is_untested)

    def prior(self, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.average(targets[rows], axis=0, weights=self.weights_of(rows))
