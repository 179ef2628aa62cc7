"""A small neural network reads a row's features, and weights the members for that row.

Jacobs, Jordan, Nowlan and Hinton 1991, "Adaptive mixtures of local experts".
"""

import math
import time
from typing import Self

import numpy as np

from workbench import Combiner, Task, get_loss, hookimpl, row_losses, solve_weights
from workbench_plugins.combiners._pooling import shares_of
from workbench_plugins.learners._estimator import Splits, Trial
from workbench_plugins.learners._network import Adam, as_layers, backward, forward, initial_parameters, softmax

STEPS = 400
BATCH = 128
CHECK_EVERY = 20
LEAST_PROBABILITY = 1e-6  # or one row's slope could swamp its batch


class Gating:
    def __init__(self, loss: str, width: int, learning_rate: float, seed: int) -> None:
        self.loss = loss
        self.width = width
        self.learning_rate = learning_rate
        self.seed = seed

    def fit(
        self,
        predictions: np.ndarray,
        y: np.ndarray,
        X: np.ndarray,
        cv: Splits = (),
        sample_weight: np.ndarray | None = None,
        deadline: float = math.inf,
    ) -> Self:
        """It starts at the best fixed weights, and stays there unless the features help on the last split."""
        generator = np.random.default_rng(self.seed)
        X = X.astype(np.float32)
        self.sizes_ = [X.shape[1], self.width, len(predictions)]
        self.parameters_ = initial_parameters(self.sizes_, generator)
        layers = as_layers(self.parameters_, self.sizes_)
        optimiser = Adam(self.parameters_, decay=0.1)
        layers[-1][1][:] = np.log(solve_weights(self.loss, y, predictions, sample_weight) + 0.02)
        if not cv:
            return self
        (rows, checked) = cv[-1]
        shares = shares_of(y, sample_weight)
        unit = float(row_losses(self.loss, y, predictions).mean(axis=0) @ shares) or 1.0
        batches = generator.choice(rows, (STEPS + 1, BATCH), p=shares[rows] / shares[rows].sum())
        best = math.inf, self.parameters_
        for step, batch in enumerate(batches):
            if step % CHECK_EVERY == 0:
                gated = self.predict(predictions[:, checked], X[checked])
                loss = row_losses(self.loss, y[checked], gated) @ shares[checked]
                best = min(best, (loss, self.parameters_.copy()), key=lambda state: state[0])
                if time.monotonic() > deadline:
                    break
            outputs = forward(layers, X[batch])
            slope = self._slope(softmax(outputs[-1], axis=1), predictions[:, batch], y[batch]) / unit
            backward(layers, outputs, slope.astype(np.float32), as_layers(optimiser.gradient, self.sizes_))
            optimiser.step(self.learning_rate)
        self.parameters_ = best[1]
        return self

    def predict(self, predictions: np.ndarray, X: np.ndarray) -> np.ndarray:
        logits = forward(as_layers(self.parameters_, self.sizes_), X)[-1].astype(float)
        return (softmax(logits, axis=1).T[..., None] * predictions).sum(axis=0)

    def _slope(self, weights: np.ndarray, predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The slope of each row's loss, at the gate's logits."""
        loss = get_loss(self.loss)
        margins = loss.margins(y, predictions).T
        mixed = (weights * margins).sum(axis=1, keepdims=True)
        floor = LEAST_PROBABILITY if loss.estimates == "probabilities" else 0
        return loss.slope(y[:, None], mixed + floor) * weights * (margins - mixed)


def build(trial: Trial, task: Task) -> Gating:
    width = trial.suggest_int("width", 8, 64, log=True)
    rate = trial.suggest_float("learning_rate", 3e-3, 3e-2, log=True)
    return Gating(task.loss, width, rate, task.seed)


@hookimpl
def workbench_combiners() -> list[Combiner]:
    return [Combiner("gating", build, view="robust", presets=[{"width": 24, "learning_rate": 0.015}], late=True)]
