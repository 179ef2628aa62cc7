"""The weighted product rule: probabilities raised to solved weights, multiplied and normalised.

Kittler et al. 1998, "On combining classifiers";
Heskes 1998, "Selecting weighting factors in logarithmic opinion pools".
"""

from typing import Self

import numpy as np
import scipy

from workbench import Combiner, hookimpl
from workbench_plugins.combiners._pooling import centred_logs, cross_entropy, shares_of
from workbench_plugins.learners._network import softmax


class Product:
    def fit(self, predictions: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        logits = centred_logs(predictions)
        shares = shares_of(y, sample_weight)

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            loss, slopes = cross_entropy(np.tensordot(weights, logits, axes=1), y, shares)
            return loss, np.tensordot(logits, slopes, axes=2)

        start = np.full(len(logits), 1 / len(logits))
        sum_is_one = {"type": "eq", "fun": lambda weights: weights.sum() - 1, "jac": np.ones_like}
        bounds = [(0, 1)] * len(start)
        self.weights_ = scipy.optimize.minimize(
            objective, start, jac=True, method="SLSQP", bounds=bounds, constraints=sum_is_one
        ).x
        return self

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return softmax(np.tensordot(self.weights_, centred_logs(predictions), axes=1), axis=0).T


@hookimpl
def workbench_combiners() -> list[Combiner]:
    return [Combiner("product", lambda trial, task: Product(), tasks={"binary", "multiclass"}, keeps={"monotone"})]
