"""Making probabilities as confident as they deserve to be (Guo et al. 2017; Platt 1999 for two classes).

Values are freed of a bias, and quantiles are moved to where they cover their share of the rows. The head picks the way.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import scipy

from workbench.api.losses import Pinball, softmax

if TYPE_CHECKING:
    from workbench.data.posing.truth import Truth

FLOORS = (1e-6, 1e-3, 2e-2)  # forests and neighbours give exact zeros, which no power can lift
EVIDENCE = 4.0  # the gain in log likelihood below which a calibration may be fitting noise
MOST_VALUES = 100_000
MOST_LINE_ROWS = 20_000
STEEPEST_LINE = 10

Calibrator = Callable[["Truth", np.ndarray], "Calibration"]


@dataclass(frozen=True)
class Calibration:
    """Probabilities become proportional to (p + floor) ** power, with `shift` on the last one's logarithm.

    Values are multiplied by `scale`. Each quantile goes through its own one of the `lines`, and they are then sorted.
    Both are raised to `least` if there is one.

    A slope says nothing of predictions beyond the `span` that it was fitted on. Those get the same correction as the
    nearest end of the span does.
    """

    floor: float = 0.0
    power: float = 1.0
    shift: float = 0.0
    scale: float = 1.0
    least: float | None = None
    lines: list[list[float]] = field(default_factory=list)  # an intercept and a slope each
    span: list[list[float]] = field(default_factory=list)  # each output's lowest, and each one's highest

    def apply(self, predictions: np.ndarray) -> np.ndarray:
        if self == Calibration():
            return predictions
        nearest = np.clip(predictions, *np.array(self.span)) if self.span else predictions
        if self.floor or self.power != 1 or self.shift:
            return self._tempered(predictions, nearest)
        if self.lines:
            intercepts, slopes = np.transpose(self.lines)
            values = np.sort(intercepts + slopes * nearest + (predictions - nearest), axis=1)
        else:
            values = self.scale * nearest + (predictions - nearest)
        return values if self.least is None else np.maximum(values, self.least)

    def _tempered(self, probabilities: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        logits = self.power * np.log(nearest + self.floor)
        if self.span:
            logits = logits + np.log((probabilities + self.floor) / (nearest + self.floor))
        if self.shift:
            classes = probabilities.shape[1]
            logits = logits + self.shift * np.eye(1, classes, classes - 1, logits.dtype)
        return softmax(logits)


def tempered(truth: Truth, probabilities: np.ndarray, always: bool, *, may_shift: bool) -> Calibration:
    """The power and floor with the least log loss. Unless `always`, they must clearly beat no calibration."""
    rows = truth.sample(MOST_VALUES // truth.head.n_outputs)
    truth = truth[rows]
    probabilities = probabilities[rows].astype(float)
    floors = FLOORS if probabilities.min() < FLOORS[0] else FLOORS[:1]
    fits = [_tempered_at(floor, truth, probabilities, may_shift) for floor in floors]
    least_loss, best = min(fits, key=lambda fit: fit[0])
    gain = (truth.mean_loss(probabilities) - least_loss) * len(truth)
    return best if always or gain > EVIDENCE else Calibration()


def _tempered_at(floor: float, truth: Truth, probabilities: np.ndarray, may_shift: bool) -> tuple[float, Calibration]:
    logs = np.log(probabilities + floor)
    shares = truth.shares[:, None] / len(truth)
    indicators = truth.head.perfect_outputs(truth.y)

    def objective(point: np.ndarray) -> tuple[float, list[float]]:
        tried = Calibration(floor, point[0], point[1]).apply(probabilities)
        errors = (tried - indicators) * shares
        return truth.mean_loss(tried), [np.vdot(errors, logs), errors[:, -1].sum()]

    bounds = [(0.02, 20), (-10, 10) if may_shift else (0, 0)]
    found = scipy.optimize.minimize(objective, [1, 0], jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
    return found.fun, Calibration(floor, float(found.x[0]), float(found.x[1]))


def unbiased(truth: Truth, values: np.ndarray) -> Calibration:
    """A scale for values that are clearly too low on average, as those fitted on logarithms are."""
    errors = (truth.y - values) * truth.shares
    if errors.mean() <= 2 * errors.std() / np.sqrt(len(truth)) or values.min() < 0 or not values.any():
        return Calibration()
    return Calibration(scale=float(truth.y @ truth.shares / (values @ truth.shares)))


def quantile_lines(truth: Truth, predictions: np.ndarray) -> Calibration:
    """For each level, the rising line with the least pinball loss. It also turns a mean into a quantile."""
    rows = truth.sample(MOST_LINE_ROWS)
    pairs = zip(truth.head.quantiles, predictions[rows].T, strict=True)
    return Calibration(lines=[_quantile_line(truth[rows], level, values) for level, values in pairs])


def _quantile_line(truth: Truth, level: float, values: np.ndarray) -> list[float]:
    loss = Pinball([level])
    shares = truth.shares

    def intercept(slope: float) -> float:
        return float(loss.best_constant(truth.y - slope * values, truth.weights, 1)[0])

    def objective(slope: float) -> float:
        return loss.value(truth.y, intercept(slope) + slope * values - truth.y) @ shares

    slope = float(scipy.optimize.minimize_scalar(objective, bounds=(0, STEEPEST_LINE), options={"xatol": 1e-3}).x)
    slope = min((1.0, 0.0, slope), key=objective)  # the search never lands on these exactly
    return [intercept(slope), slope]


def sorted_only(truth: Truth, predictions: np.ndarray) -> Calibration:
    """A calibration that only keeps quantiles from crossing."""
    return Calibration(lines=[[0.0, 1.0] for _ in truth.head.quantiles])


def spread_only(truth: Truth, predictions: np.ndarray) -> Calibration:
    """Quantiles around the predictions, as widely spread as the errors are, whichever way those lean."""
    lines = []
    for level, values in zip(truth.head.quantiles, predictions.T, strict=True):
        quantile, median = Pinball([level, 0.5]).best_constant(truth.y - values, truth.weights, 2)
        lines.append([float(quantile - median), 1.0])
    return Calibration(lines=lines)
