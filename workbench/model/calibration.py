"""Calibrating a problem's held-out predictions: above its floor, and in time order by the past alone."""

from dataclasses import replace
from functools import partial

import numpy as np

from workbench.data.posing.calibration import Calibration, Calibrator
from workbench.data.posing.problem import Problem
from workbench.data.posing.truth import Truth

__all__ = ["Calibration", "calibrate", "calibrated"]


def calibrate(truth: Truth, predictions: np.ndarray, *, always: bool = False) -> Calibration:
    """The calibration for these held-out predictions. Unless `always`, it must clearly beat none."""
    calibration = truth.head.calibration(truth, predictions, always)
    if calibration == Calibration():
        return calibration
    return replace(calibration, span=[predictions.min(axis=0).tolist(), predictions.max(axis=0).tolist()])


def calibrated(problem: Problem, predictions: np.ndarray, *, always: bool = False) -> tuple[Calibration, np.ndarray]:
    """The calibration for the scored rows' predictions, and those calibrated: in time order, by earlier rows only."""
    floor = problem.floor
    if floor is None:
        return _calibrated(problem, predictions, always)
    # They are raised to the floor first, or the scale would correct a bias that the floor removes.
    calibration, predictions = _calibrated(problem, np.maximum(predictions, floor), always)
    return replace(calibration, least=floor), np.maximum(predictions, floor)


def _calibrated(problem: Problem, predictions: np.ndarray, always: bool) -> tuple[Calibration, np.ndarray]:
    best = partial(calibrate, always=always)
    if not problem.is_ordered:
        calibration = best(problem.truth, predictions)
        return calibration, calibration.apply(predictions)
    # What was learnt from one period may mislead in the next, so it must beat calibrators that learn less.
    cautious = problem.head.cautious_calibrators(predictions) if always else [_uncalibrated]
    tried = [_forward(problem, predictions, calibrator) for calibrator in [*cautious, best]]
    return min(tried, key=lambda pair: problem.truth.mean_loss(pair[1]))


def _uncalibrated(truth: Truth, predictions: np.ndarray) -> Calibration:
    return Calibration()


def _forward(problem: Problem, predictions: np.ndarray, calibrator: Calibrator) -> tuple[Calibration, np.ndarray]:
    """The calibration from all periods, and each period's predictions as the earlier ones calibrate them."""
    calibration = calibrator(problem.truth, predictions)
    # The earliest rows have no past, but one value must still become several quantiles there.
    forward = calibration.apply(predictions) if problem.head.needs_calibration else predictions.copy()
    for past, future in problem.scored_splits:
        forward[future] = calibrator(problem.truth[past], predictions[past]).apply(predictions[future])
    return calibration, forward
