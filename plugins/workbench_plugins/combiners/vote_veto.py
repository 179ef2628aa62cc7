"""Members on their own columns vote for the classes that they find precisely, and against those they rarely miss.

Kern, Seifert, Zechner and Granitzer 2011, "Vote/veto meta-classifier for authorship identification".
"""

from typing import Self

import numpy as np

from workbench import Combiner, Task, hookimpl
from workbench_plugins.combiners._pooling import votes, with_ties_broken
from workbench_plugins.learners._estimator import Trial


class VoteVeto:
    def __init__(self, least_precision: float, least_recall: float) -> None:
        self.least_precision = least_precision
        self.least_recall = least_recall

    def fit(self, predictions: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        said = votes(predictions)
        truth = y[:, None] == np.arange(predictions.shape[2])
        weights = (np.ones(len(y)) if sample_weight is None else sample_weight)[None]
        hits = weights @ (said & truth)
        precision, recall = (hits / np.maximum(weights @ flags, 1e-300) for flags in (said, truth))
        self.votes_ = np.where(precision >= self.least_precision, precision, 0)
        self.vetoes_ = np.where(recall >= self.least_recall, recall, 0)
        return self

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return with_ties_broken(np.where(votes(predictions), self.votes_, -self.vetoes_).sum(axis=0), predictions)


def build(trial: Trial, task: Task) -> VoteVeto:
    return VoteVeto(trial.suggest_float("least_precision", 0.2, 0.95), trial.suggest_float("least_recall", 0.2, 0.95))


@hookimpl
def workbench_combiners() -> list[Combiner]:
    return [
        Combiner(
            "vote_veto",
            build,
            tasks={"binary", "multiclass"},
            presets=[{"least_precision": 0.5, "least_recall": 0.7}],
            returns_scores=True,
            column_subsets=True,
            late=True,
        )
    ]
