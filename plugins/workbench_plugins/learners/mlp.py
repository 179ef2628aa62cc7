"""A multilayer perceptron, with a learnt scale for each column, dropout, a cosine schedule and averaged weights.

After Holzmueller et al. 2024, "Better by default" (RealMLP), in numpy so that no PyTorch is needed.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from workbench import Learner, Task, get_loss, hookimpl, row_losses
from workbench_plugins.learners._estimator import (
    Estimator,
    Settings,
    Trial,
    suggest_loss,
    suggest_power,
    with_direct,
    with_powers,
)
from workbench_plugins.learners._joint import JointLoss
from workbench_plugins.learners._network import (
    LOWEST_LOGIT,
    Adam,
    Muon,
    as_layers,
    backward,
    forward,
    initial_parameters,
    softmax,
)

CHECKS = 20  # points along the schedule at which training may stop; `rounds` counts them
PATIENCE = 6
VALIDATING_SHARE = 0.1
ROWS_TO_LEVEL = 20_000
WARM_UP = 0.05
AVERAGE_EVERY = 4  # steps
CORNER = 0.02  # the error below which a slope that would jump fades instead

Checks = Iterator[tuple[int, np.ndarray]]


@dataclass(eq=False, repr=False)
class Perceptron(Estimator):
    loss: str
    width: int
    depth: int
    steps: int
    learning_rate: float
    dropout: float
    decay: float
    power: float = 1.0
    random_state: int | None = None
    optimiser: str = "adam"
    scaling: float = 0.0  # how fast it learns a scale for each column, beside the learning rate
    has_log_link = True

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        X_val: np.ndarray | None = None,
        y_val: np.ndarray | None = None,
        rounds: int | None = None,
        deadline: float = math.inf,
        sample_weight: np.ndarray | None = None,
        sample_weight_val: np.ndarray | None = None,
        teacher: np.ndarray | None = None,
    ) -> Self:
        y = self._fit_target(y, sample_weight, teacher)
        if teacher is not None:
            targets = (teacher if self.n_classes_ else self._target(teacher)).astype(np.float32)
        elif self.n_classes_:
            targets = np.eye(self.n_classes_, dtype=bool)[y]
        else:
            targets = y.reshape(len(y), -1).astype(np.float32)
        outputs = y.shape[1] if self.is_joint_ else self.n_classes_ or len(self._levels) or 1
        self.sizes_ = [X.shape[1], *[self.width] * self.depth, outputs]
        X = X.astype(np.float32, copy=False)
        checks = self._train(X, targets, sample_weight, deadline)
        if X_val is None or y_val is None:
            self.rounds_, self.parameters_ = next(one for one in checks if one[0] >= min(rounds or CHECKS, CHECKS))
            self._keep_curves({"validation": []})
        else:
            self._keep_best(checks, X_val.astype(np.float32), self._target(y_val), sample_weight_val, deadline)
        if self._estimates == "mean" and not (self._is_logged or self.is_joint_) and len(X) <= ROWS_TO_LEVEL:
            self._level(X, targets, sample_weight)
        return self

    def _level(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> None:
        """Make the mean error zero. After few steps, the last batches have left the level too high or too low."""
        layers = as_layers(self.parameters_, self.sizes_)
        layers[-1][1][:] -= np.average(forward(layers, X)[-1] - targets, axis=0, weights=weights)

    def _keep_best(
        self, checks: Checks, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None, deadline: float
    ) -> None:
        """Under a deadline, checks are passed over while validating has had more than its share of the time."""
        began = time.monotonic()
        spent = 0.0
        least = math.inf
        curve: list[tuple[int, float]] = []
        for check, parameters in checks:
            now = time.monotonic()
            if check < CHECKS and math.isfinite(deadline) and spent > VALIDATING_SHARE * (now - began):
                continue
            outputs = self._outputs_from(forward(as_layers(parameters, self.sizes_), X)[-1].astype(float))
            loss = float(np.average(self._row_losses(y, outputs), weights=weights))
            spent += time.monotonic() - now
            if not curve or loss < least:
                least, self.rounds_, self.parameters_ = loss, check, parameters
            curve.append((check, loss))
            if check - self.rounds_ >= PATIENCE:
                break
        self._keep_curves({"validation": curve})

    def _train(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, deadline: float) -> Checks:
        """Each check, with the averaged parameters. Under a near deadline, the schedule runs faster."""
        generator = np.random.default_rng(self.random_state)
        began = time.monotonic()
        parameters = initial_parameters(self.sizes_, generator)
        optimiser = (
            Muon(parameters, self.decay, self.sizes_) if self.optimiser == "muon" else Adam(parameters, self.decay)
        )
        scaler = Adam(np.zeros(X.shape[1], np.float32), decay=0)  # of the scales' logarithms
        average = parameters.copy()
        layers = as_layers(parameters, self.sizes_)
        gradients = as_layers(optimiser.gradient, self.sizes_)
        layers[-1][1][:] = self._last_biases(targets, weights)
        size = min(int(np.clip(len(X) // 16, 64, 256)), len(X))
        kept = 1 - self.dropout
        # Drawing masks would take longer than the layers, so they are cut from one stock at random places.
        stock = ((generator.random((8 * size, self.width)) < kept) / kept).astype(np.float32)
        progress = 0.0
        checks = 0
        for step, batch in enumerate(_batches(len(X), size, weights, generator), start=1):
            places = generator.integers(7 * size, size=self.depth if self.dropout else 0)
            scales = np.exp(scaler.parameters)
            outputs = forward(layers, X[batch] * scales, [stock[place : place + size] for place in places])
            backward(layers, outputs, self._slope(outputs[-1], targets[batch]), gradients, kept)
            progress = min(max(step / self.steps, (time.monotonic() - began) / max(deadline - began, 0.01)), 1)
            rate = self.learning_rate * min(progress / WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
            np.einsum("ij,ij->i", gradients[0][0], layers[0][0], out=scaler.gradient)
            scaler.step(self.scaling * rate)
            optimiser.step(rate)
            if step % AVERAGE_EVERY == 0 or step == 1:
                scaled = parameters.copy()  # the first layer takes the scales in, so predicting needs none
                as_layers(scaled, self.sizes_)[0][0][:] *= scales[:, None]
                average += min(1, 8 * AVERAGE_EVERY / step) * (scaled - average)
            if progress * CHECKS >= checks + 1:
                checks = int(progress * CHECKS)
                yield checks, average.copy()
                if progress == 1:
                    return

    def _last_biases(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray | float:
        return np.log(np.maximum(np.average(targets, axis=0, weights=weights), 1e-12)) if self.n_classes_ else 0.0

    def _row_losses(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return row_losses(self.loss, y, outputs)

    def _slope(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if self.n_classes_:
            return softmax(outputs, lowest=LOWEST_LOGIT) - targets
        loss = get_loss(self.loss)
        errors = outputs - targets
        if targets.shape[1] > 1:  # a teacher's quantiles
            return errors
        if self._is_logged:
            means = self._from_link(outputs)
            return (loss.slope(targets, means) * means / 2).astype(np.float32)
        slopes = (loss.slope(targets, errors.T.ravel()) / loss.degree).astype(np.float32).reshape(errors.T.shape).T
        return slopes * np.minimum(np.abs(errors), CORNER) if loss.has_corner else slopes

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        return self._outputs_from(forward(as_layers(self.parameters_, self.sizes_), X.astype(float, copy=False))[-1])

    def _outputs_from(self, outputs: np.ndarray) -> np.ndarray:
        """Probabilities or values, from the last layer."""
        return softmax(outputs, lowest=LOWEST_LOGIT) if self.n_classes_ else self._from_link(outputs)


@dataclass(eq=False, repr=False)
class JointPerceptron(Perceptron):
    """It has an output for each column of several targets, which share all the hidden layers."""

    columns: tuple[str, ...] = ()

    def _last_biases(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return JointLoss(self.columns).start(targets, weights)

    def _row_losses(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return JointLoss(self.columns).row_losses(y, outputs)

    def _slope(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return JointLoss(self.columns).outputs(outputs) - targets

    def _outputs_from(self, outputs: np.ndarray) -> np.ndarray:
        return JointLoss(self.columns).outputs(super()._outputs_from(outputs))


def _batches(rows: int, size: int, weights: np.ndarray | None, generator: np.random.Generator) -> Iterator[np.ndarray]:
    """Rows are drawn as often as they weigh, which makes steadier steps than scaling their slopes would."""
    while True:
        order = (
            generator.permutation(rows) if weights is None else generator.choice(rows, rows, p=weights / weights.sum())
        )
        yield from order[: rows - rows % size].reshape(-1, size)


def build(trial: Trial, task: Task) -> Perceptron:
    perceptron = partial(JointPerceptron, columns=task.joint) if task.joint else Perceptron
    return perceptron(
        suggest_loss(trial, task),
        width=trial.suggest_int("width", 64, 256, step=64),
        depth=trial.suggest_int("depth", 1, 3),
        steps=round(trial.suggest_float("length", 0.1, 3, log=True) * 30 * task.n_rows**0.5),
        learning_rate=trial.suggest_float("learning_rate", 1e-3, 1.5e-2, log=True),
        dropout=trial.suggest_float("dropout", 0, 0.3, step=0.05),
        decay=trial.suggest_float("decay", 0.03, 3, log=True),
        power=suggest_power(trial, task),
        optimiser=trial.suggest_categorical("optimiser", ["adam", "muon"]),
        scaling=trial.suggest_float("scaling", 0, 8, step=1),
    )


def presets(task: Task) -> list[Settings]:
    decay = 0.1 if task.n_classes >= 10 else 0.5
    usual: Settings = {
        "width": 128,
        "depth": 3,
        "length": 1.0,
        "learning_rate": 6e-3,
        "dropout": 0.05,
        "decay": decay,
        "optimiser": "adam",
        "scaling": 5.0,
    }
    gentle = usual | {"width": 256, "depth": 2, "length": 0.4, "learning_rate": 2e-3, "dropout": 0.2}
    first, last = (usual, gentle) if task.n_columns < 100 else (gentle, usual)
    ordered = [
        first | {"view": "piecewise"},
        usual | {"view": "ranked", "decay": decay / 2},
        usual | {"view": "piecewise", "optimiser": "muon", "length": 0.4},
        last | {"view": "piecewise"},
        usual | {"view": "piecewise", "length": 3.0, "dropout": 0.15},
    ]
    return with_powers(task, with_direct(task, ordered, is_first=True), [0.25, 0.5, 0.25, 1.0, 0.5])


def students(task: Task) -> list[Settings]:
    settings = {"view": "piecewise", "width": 128, "depth": 3, "length": 2.0, "learning_rate": 6e-3, "dropout": 0.0}
    settings |= {"decay": 0.05, "optimiser": "adam", "scaling": 0.0}
    return with_powers(task, with_direct(task, [settings], is_first=True), [1.0])


@hookimpl
def workbench_learners() -> list[Learner]:
    views = ("robust", "piecewise", "dense", "ranked")
    return [Learner("mlp", build, view=views, presets=presets, cost=1.4, students=students, joint=True)]
