"""Forward selection with replacement. Caruana et al. 2004, "Ensemble selection from libraries of models"."""

from typing import Self

import numpy as np

from workbench import Combiner, Task, get_loss, hookimpl, row_losses
from workbench_plugins.combiners._pooling import WeightedAverage
from workbench_plugins.learners._estimator import Trial


class Greedy(WeightedAverage):
    def __init__(self, loss: str, picks: int) -> None:
        self.loss = loss
        self.picks = picks

    def fit(self, predictions: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        y, predictions = get_loss(self.loss).compact(y, predictions)
        predictions = np.ascontiguousarray(predictions)
        counts = np.zeros(len(predictions))
        total = np.zeros(predictions.shape[1:])
        best = np.inf
        for picks in range(1, self.picks + 1):
            losses = np.average(row_losses(self.loss, y, (total + predictions) / picks), axis=1, weights=sample_weight)
            counts[losses.argmin()] += 1
            total += predictions[losses.argmin()]
            if losses.min() < best:
                best = losses.min()
                self.weights_ = counts / picks
        return self


def build(trial: Trial, task: Task) -> Greedy:
    return Greedy(task.loss, trial.suggest_int("picks", 5, 30))


@hookimpl
def workbench_combiners() -> list[Combiner]:
    return [Combiner("greedy", build, presets=[{"picks": 16}], keeps={"monotone"})]
