"""The plain average. Kittler et al. 1998, "On combining classifiers" (the sum rule)."""

from typing import Self

import numpy as np

from workbench import Combiner, hookimpl
from workbench_plugins.combiners._pooling import WeightedAverage


class Mean(WeightedAverage):
    def fit(self, predictions: np.ndarray, y: np.ndarray) -> Self:
        self.weights_ = np.full(len(predictions), 1 / len(predictions))
        return self


@hookimpl
def workbench_combiners() -> list[Combiner]:
    return [Combiner("mean", lambda trial, task: Mean())]
