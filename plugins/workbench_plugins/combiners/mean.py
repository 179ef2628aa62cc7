"""The plain average. Kittler et al. 1998, "On combining classifiers" (the sum rule)."""

from typing import Self

import numpy as np

from workbench import Combiner, hookimpl
from workbench_plugins.combiners._pooling import WeightedAverage


class Mean(WeightedAverage):
    def fit(self, predictions: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """It learns nothing from the rows, so it holds under any `sample_weight`."""
        self.weights_ = np.full(len(predictions), 1 / len(predictions))
        return self


@hookimpl
def workbench_combiners() -> list[Combiner]:
    return [Combiner("mean", lambda trial, task: Mean(), keeps={"monotone"})]
