"""The middle prediction, which a wild member cannot move. Kittler et al. 1998, "On combining classifiers"."""

from typing import Self

import numpy as np

from workbench import Combiner, hookimpl
from workbench_plugins.combiners._pooling import with_ties_broken


class Median:
    def fit(self, predictions: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """It learns nothing from the rows, so it holds under any `sample_weight`."""
        self.weights_ = np.ones(len(predictions))
        return self

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        medians = np.median(predictions, axis=0)
        if predictions.shape[2] == 1:
            return medians
        medians = with_ties_broken(medians, predictions)  # they may all be zero
        return medians / medians.sum(axis=1, keepdims=True)


@hookimpl
def workbench_combiners() -> list[Combiner]:
    return [Combiner("median", lambda trial, task: Median(), late=True, keeps={"monotone"})]
