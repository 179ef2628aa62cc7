"""From predictions to labels, and to the user's metric. `y` and predictions are on the fitting scale."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

from workbench.api.records import Metric, Task

THRESHOLDS = 61
PRIOR_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Rule:
    """How probabilities become a label.

    Two classes have a threshold. Ranks have cut-points on the expected rank. Else the likeliest class
    wins, after weighting.
    """

    threshold: float = 0.5
    class_weights: list[float] = field(default_factory=list)
    cuts: list[float] = field(default_factory=list)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        if probabilities.shape[1] == 2:
            return (probabilities[:, 1] >= self.threshold).astype(int)
        if self.cuts:
            return np.searchsorted(self.cuts, _expected_ranks(probabilities))
        return (probabilities * (self.class_weights or 1)).argmax(axis=1)


def to_fitting_scale(log_target: bool, values: np.ndarray) -> np.ndarray:
    return np.log1p(values) if log_target else values


def to_user_scale(log_target: bool, values: np.ndarray) -> np.ndarray:
    return np.expm1(np.maximum(values, 0)) if log_target else values


def score(metric: Metric, y: np.ndarray, predictions: np.ndarray, rule: Rule) -> float:
    """The metric in its own units. It is NaN where undefined, as AUC is on one class."""
    predictions = predictions.astype(float)
    if metric.needs == "labels":
        given = rule.decide(predictions)
    elif metric.needs == "values":
        y, given = (to_user_scale(metric.log_target, values) for values in (y, predictions[:, 0]))
    else:
        predictions /= predictions.sum(axis=1, keepdims=True)
        given = predictions[:, 1] if predictions.shape[1] == 2 else predictions
    with warnings.catch_warnings(action="ignore"):
        return float(metric.score(y, given))


def merit(metric: Metric, y: np.ndarray, predictions: np.ndarray, rule: Rule) -> float:
    """The score, signed so that more is better."""
    return direction(metric) * score(metric, y, predictions, rule)


def direction(metric: Metric) -> int:
    return 1 if metric.greater_is_better else -1


def tuned_score(metric: Metric, y: np.ndarray, predictions: np.ndarray) -> float:
    return score(metric, y, predictions, tune_rule(metric, y, predictions))


def tune_rule(metric: Metric, y: np.ndarray, predictions: np.ndarray) -> Rule:
    """The rule that scores best on these rows. Ties go to the plain one."""
    if metric.needs != "labels":
        return Rule()
    if predictions.shape[1] == 2:
        rivals = [_best_threshold(metric, y, predictions)]
    elif metric.ordinal:
        rivals = [_best_cuts(metric, y, predictions)]
    else:
        sizes = np.maximum(np.bincount(y, minlength=predictions.shape[1]), 1)
        rivals = [Rule(class_weights=((sizes.max() / sizes) ** power).tolist()) for power in PRIOR_POWERS[1:]]
    return max([Rule(), *rivals], key=lambda rule: merit(metric, y, predictions, rule))


def _best_threshold(metric: Metric, y: np.ndarray, predictions: np.ndarray) -> Rule:
    span = logit(np.clip([predictions[:, 1].min(), predictions[:, 1].max()], 1e-3, 1 - 1e-3).astype(float))
    rules = [Rule(float(threshold)) for threshold in expit(np.linspace(span[0], span[1], THRESHOLDS))]
    merits = np.array([merit(metric, y, predictions, rule) for rule in rules])
    merits[np.isnan(merits)] = -np.inf
    # A broad peak carries over to new rows, and a lone spike does not.
    smooth = np.convolve(np.pad(merits, 2, mode="edge"), [1, 2, 3, 2, 1], mode="valid")
    peaks = np.flatnonzero(smooth == smooth.max())
    return rules[peaks[len(peaks) // 2]]


def _best_cuts(metric: Metric, y: np.ndarray, predictions: np.ndarray) -> Rule:
    """Start where each class gets its true share of the rows, then move one cut at a time."""
    ranks = _expected_ranks(predictions)
    cuts = np.quantile(ranks, np.bincount(y, minlength=predictions.shape[1]).cumsum()[:-1] / len(y))

    def merit_of(tried: np.ndarray) -> float:
        return np.nan_to_num(direction(metric) * metric.score(y, np.searchsorted(tried, ranks)), nan=-np.inf)

    for step in ranks.std() * np.array([0.2, 0.1, 0.05]):
        for shift in step * np.eye(len(cuts)):
            cuts = max((np.sort(cuts + times * shift) for times in (0, -1, 1, -2, 2)), key=merit_of)
    return Rule(cuts=cuts.tolist())


def _expected_ranks(probabilities: np.ndarray) -> np.ndarray:
    return probabilities @ np.arange(probabilities.shape[1])


def constant_guess(task: Task, y: np.ndarray) -> np.ndarray:
    """The best predictions that ignore the features."""
    if task.is_classification:
        guess = np.bincount(y, minlength=task.n_classes) / len(y)
    else:
        guess = np.array([np.median(y) if task.loss == "absolute_error" else y.mean()])
    return np.tile(guess, (len(y), 1))
