"""Votes that weigh by the log odds of each member's accuracy, which is best if their errors are independent.

Shapley and Grofman 1984, "Optimizing group judgmental accuracy"; Kuncheva and Rodriguez 2014 for many classes.
"""

from typing import Self

import numpy as np

from workbench import Combiner, Task, hookimpl
from workbench_plugins.combiners.majority_vote import MajorityVote
from workbench_plugins.learners._estimator import Trial


class WeightedVote(MajorityVote):
    """Errors are rarely independent, and a `sharpness` above 1 then gives the best members more say."""

    def __init__(self, sharpness: float) -> None:
        self.sharpness = sharpness

    def fit(self, predictions: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        right = (predictions.argmax(axis=2) == y) @ weights
        odds = (right + 1) / (weights.sum() - right + 1) * (predictions.shape[2] - 1)
        self.weights_ = np.maximum(np.log(odds), 1e-3) ** self.sharpness
        return self


def build(trial: Trial, task: Task) -> WeightedVote:
    return WeightedVote(trial.suggest_float("sharpness", 0.5, 8, log=True))


@hookimpl
def workbench_combiners() -> list[Combiner]:
    tasks = {"binary", "multiclass"}
    presets = [{"sharpness": 1.0}]
    return [Combiner("weighted_vote", build, tasks=tasks, presets=presets, returns_scores=True, late=True)]
