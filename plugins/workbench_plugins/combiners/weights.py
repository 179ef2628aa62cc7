"""The weighted average with the least loss. Breiman 1996, "Stacked regressions"."""

from typing import Self

import numpy as np

from workbench import Combiner, hookimpl, solve_weights
from workbench_plugins.combiners._pooling import WeightedAverage


class Weights(WeightedAverage):
    def __init__(self, loss: str) -> None:
        self.loss = loss

    def fit(self, predictions: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.weights_ = solve_weights(self.loss, y, predictions, sample_weight)
        return self


@hookimpl
def workbench_combiners() -> list[Combiner]:
    return [Combiner("weights", lambda trial, task: Weights(task.loss), keeps={"monotone"})]
