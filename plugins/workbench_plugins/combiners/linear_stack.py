"""A second-level linear model on the members' logits or values, with no negative weights.

Wolpert 1992, "Stacked generalization"; Ting and Witten 1999, "Issues in stacked generalization".
"""

from typing import Self

import numpy as np
import scipy

from workbench import Combiner, Task, get_loss, hookimpl
from workbench_plugins.combiners._pooling import centred_logs, cross_entropy, shares_of
from workbench_plugins.learners._estimator import Trial
from workbench_plugins.learners._network import softmax


class LinearStack:
    """`penalty` pulls the weights towards equal ones and the offsets towards zero, and fades as rows grow."""

    def __init__(self, loss: str, penalty: float) -> None:
        self.loss = loss
        self.penalty = penalty

    @property
    def has_classes(self) -> bool:
        return get_loss(self.loss).estimates == "probabilities"

    def fit(self, predictions: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        shares = shares_of(y, sample_weight)
        is_positive = get_loss(self.loss).is_positive
        if not self.has_classes:  # work in units of the best member's error, so that the penalty has one meaning
            self.centre_ = float(y @ shares)
            self.unit_ = float(np.sqrt(((predictions[..., 0] - y) ** 2 @ shares).min())) or 1.0
            if is_positive:  # a deviance has no meaning for a centred target
                self.centre_, self.unit_ = 0.0, self.centre_ or 1.0
            y = (y - self.centre_) / self.unit_
        inputs = self._inputs(predictions)
        count, outputs = inputs.shape[:2]
        prior = np.concatenate([np.full(count, 1 / count), np.zeros(outputs)])
        pull = self.penalty / len(y)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            loss, slopes = self._loss(np.tensordot(point[:count], inputs, axes=1) + point[count:, None], y, shares)
            gradient = np.concatenate([np.tensordot(inputs, slopes, axes=2), slopes.sum(axis=1)])
            return loss + pull * ((point - prior) ** 2).sum() / 2, gradient + pull * (point - prior)

        bounds = [(0, None)] * count + [(0 if is_positive else None, None)] * outputs
        found = scipy.optimize.minimize(objective, prior, jac=True, method="SLSQP", bounds=bounds).x
        self.weights_ = found[:count]
        self.offsets_ = found[count:]
        return self

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return self.from_scores(self.scores(predictions))

    def scores(self, predictions: np.ndarray) -> np.ndarray:
        """Logits, or values in the stack's own units, shaped (rows, outputs)."""
        return np.tensordot(self.weights_, self._inputs(predictions), axes=1).T + self.offsets_

    def from_scores(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=1) if self.has_classes else scores * self.unit_ + self.centre_

    def _inputs(self, predictions: np.ndarray) -> np.ndarray:
        if self.has_classes:
            return centred_logs(predictions)
        return (predictions.transpose(0, 2, 1) - self.centre_) / self.unit_

    def _loss(self, scores: np.ndarray, y: np.ndarray, shares: np.ndarray) -> tuple[float, np.ndarray]:
        if self.has_classes:
            return cross_entropy(scores, y, shares)
        loss = get_loss(self.loss)
        errors = scores - y
        if loss.is_positive:
            return loss.value(y, scores)[0] @ shares / 2, loss.slope(y, scores) / 2 * shares
        if not loss.has_corner:
            return loss.value(y, errors)[0] @ shares / loss.degree, loss.slope(y, errors) / loss.degree * shares
        rounded = np.copysign(np.hypot(errors, 1e-3), errors)  # the solver needs a slope that does not jump
        return loss.value(y, rounded)[0] @ shares, loss.slope(y, rounded) * errors / rounded * shares


def build(trial: Trial, task: Task) -> LinearStack:
    return LinearStack(task.loss, trial.suggest_float("penalty", 3, 300, log=True))


@hookimpl
def workbench_combiners() -> list[Combiner]:
    return [Combiner("linear_stack", build, presets=[{"penalty": 20.0}], keeps={"monotone"})]
