"""Making probabilities as confident as they deserve to be (Guo et al. 2017; Platt 1999 for two classes).

Values are freed of a bias, and quantiles are moved to where they cover their share of the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import scipy

from workbench.api.losses import Pinball, softmax
from workbench.data.posing.problem import Problem
from workbench.data.posing.truth import Truth
from workbench.data.sampling import stratified_sample

FLOORS = (1e-6, 1e-3, 2e-2)  # forests and neighbours give exact zeros, which no power can lift
EVIDENCE = 4.0  # the gain in log likelihood below which a calibration may be fitting noise
MOST_VALUES = 100_000
MOST_LINE_ROWS = 20_000
STEEPEST_LINE = 10

Method = Callable[[Truth, np.ndarray], "Calibration"]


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
        if self.lines:
            intercepts, slopes = np.transpose(self.lines)
            return self._floored(np.sort(intercepts + slopes * nearest + (predictions - nearest), axis=1))
        if (width := predictions.shape[1]) == 1 or self.least is not None:
            return self._floored(self.scale * nearest + (predictions - nearest))
        logits = self.power * np.log(nearest + self.floor)
        if self.span:
            logits = logits + np.log((predictions + self.floor) / (nearest + self.floor))
        return softmax(logits + self.shift * np.eye(1, width, width - 1, logits.dtype) if self.shift else logits)

    def _floored(self, values: np.ndarray) -> np.ndarray:
        return values if self.least is None else np.maximum(values, self.least)


def calibrated(problem: Problem, predictions: np.ndarray, *, always: bool = False) -> tuple[Calibration, np.ndarray]:
    """The calibration for the scored rows' predictions, and those calibrated: in time order, by earlier rows only."""
    if (floor := problem.floor) is None:
        return _calibrated(problem, predictions, always)
    # Raising them to the floor first, or the scale would correct a bias that the floor removes.
    calibration, predictions = _calibrated(problem, np.maximum(predictions, floor), always)
    return replace(calibration, least=floor), np.maximum(predictions, floor)


def _calibrated(problem: Problem, predictions: np.ndarray, always: bool) -> tuple[Calibration, np.ndarray]:
    fitted = partial(calibrate, always=always)
    if not problem.is_ordered:
        calibration = fitted(problem.truth, predictions)
        return calibration, calibration.apply(predictions)
    # What was learnt from one period may mislead in the next, so it must beat methods that learn less.
    methods: list[Method] = [*_cautious_methods(problem.truth, predictions, always), fitted]
    tried = [_forward(problem, predictions, method) for method in methods]
    return min(tried, key=lambda pair: problem.truth.mean_loss(pair[1]))


def _cautious_methods(truth: Truth, predictions: np.ndarray, always: bool) -> list[Method]:
    if not always:
        return [lambda truth, predictions: Calibration()]
    if not truth.loss.levels:
        return []
    is_one_value = predictions.shape[1] > 1 and not np.ptp(predictions, axis=1).any()
    return [_spread_only] if is_one_value else [_sorted_only, _spread_only]


def _forward(problem: Problem, predictions: np.ndarray, method: Method) -> tuple[Calibration, np.ndarray]:
    """The calibration from all periods, and each period's predictions as the earlier ones calibrate them."""
    calibration = method(problem.truth, predictions)
    # The earliest rows have no past, but one value must still become several quantiles there.
    forward = calibration.apply(predictions) if calibration.lines else predictions.copy()
    for past, future in problem.scored_splits:
        forward[future] = method(problem.truth[past], predictions[past]).apply(predictions[future])
    return calibration, forward


def _sorted_only(truth: Truth, predictions: np.ndarray) -> Calibration:
    return Calibration(lines=[[0.0, 1.0] for _ in truth.loss.levels])


def _spread_only(truth: Truth, predictions: np.ndarray) -> Calibration:
    """Quantiles around the predictions, as widely spread as the errors are, whichever way those lean."""
    lines = []
    for level, values in zip(truth.loss.levels, predictions.T, strict=True):
        quantile, median = Pinball([level, 0.5]).best_constant(truth.y - values, truth.weights, 2)
        lines.append([float(quantile - median), 1.0])
    return Calibration(lines=lines)


def calibrate(truth: Truth, predictions: np.ndarray, *, always: bool = False) -> Calibration:
    """The calibration for these held-out predictions. Unless `always`, it must clearly beat none."""
    calibration = _best_calibration(truth, predictions, always)
    if calibration == Calibration():
        return calibration
    return replace(calibration, span=[predictions.min(axis=0).tolist(), predictions.max(axis=0).tolist()])


def _best_calibration(truth: Truth, predictions: np.ndarray, always: bool) -> Calibration:
    if truth.loss.levels:
        rows = stratified_sample(truth.y, MOST_LINE_ROWS)
        pairs = zip(truth.loss.levels, predictions[rows].T, strict=True)
        return Calibration(lines=[_quantile_line(truth[rows], level, values) for level, values in pairs])
    if truth.loss.estimates != "probabilities":
        return _unbiased(truth, predictions[:, 0]) if truth.loss.estimates == "mean" else Calibration()
    rows = stratified_sample(truth.y, MOST_VALUES // predictions.shape[1])
    truth, predictions = truth[rows], predictions[rows].astype(float)
    floors = FLOORS if predictions.min() < FLOORS[0] else FLOORS[:1]
    least, best = min((_fit(truth, predictions, floor) for floor in floors), key=lambda fit: fit[0])
    gain = (truth.mean_loss(predictions) - least) * len(truth)
    return best if always or gain > EVIDENCE else Calibration()


def _quantile_line(truth: Truth, level: float, values: np.ndarray) -> list[float]:
    """The rising line with the least pinball loss. It also turns a mean into a quantile."""
    loss, shares = Pinball([level]), truth.shares

    def intercept(slope: float) -> float:
        return float(loss.best_constant(truth.y - slope * values, truth.weights, 1)[0])

    def objective(slope: float) -> float:
        return loss.value(truth.y, intercept(slope) + slope * values - truth.y) @ shares

    slope = float(scipy.optimize.minimize_scalar(objective, bounds=(0, STEEPEST_LINE), options={"xatol": 1e-3}).x)
    slope = min((1.0, 0.0, slope), key=objective)  # the search never lands on these exactly
    return [intercept(slope), slope]


def _unbiased(truth: Truth, values: np.ndarray) -> Calibration:
    """Only for values that are clearly too low on average, as those fitted on logarithms are."""
    errors = (truth.y - values) * truth.shares
    if errors.mean() <= 2 * errors.std() / np.sqrt(len(truth)) or values.min() < 0 or not values.any():
        return Calibration()
    return Calibration(scale=float(truth.y @ truth.shares / (values @ truth.shares)))


def _fit(truth: Truth, predictions: np.ndarray, floor: float) -> tuple[float, Calibration]:
    logs, shares = np.log(predictions + floor), truth.shares[:, None] / len(truth)
    indicators = np.eye(predictions.shape[1])[truth.y]

    def objective(point: np.ndarray) -> tuple[float, list[float]]:
        tried = Calibration(floor, point[0], point[1]).apply(predictions)
        errors = (tried - indicators) * shares
        return truth.mean_loss(tried), [np.vdot(errors, logs), errors[:, -1].sum()]

    shifts = (-10, 10) if predictions.shape[1] == 2 else (0, 0)
    found = scipy.optimize.minimize(
        objective, [1, 0], jac=True, method="L-BFGS-B", bounds=[(0.02, 20), shifts], tol=1e-6
    )
    return found.fun, Calibration(floor, float(found.x[0]), float(found.x[1]))
