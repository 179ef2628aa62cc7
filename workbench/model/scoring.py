"""From predictions to labels, and to the user's metric. Predictions are on the fitting scale."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import scipy

from workbench.api.records import Metric
from workbench.data.posing.problem import Problem
from workbench.data.posing.truth import Truth
from workbench.model.option_metrics import MeanCost

THRESHOLDS = 61
PRIOR_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Rule:
    """How probabilities become a label.

    Two classes have a threshold. Of more, the decision with the least expected cost wins, if there are costs.
    Ranks have cut-points on the expected rank. Else the likeliest class wins, after weighting.
    """

    threshold: float = 0.5
    class_weights: list[float] = field(default_factory=list)
    cuts: list[float] = field(default_factory=list)
    costs: list[list[float]] = field(default_factory=list)  # by true class, and then by decision

    @classmethod
    def cheapest(cls, costs: Sequence[Sequence[float]]) -> Self:
        """Elkan 2001, "The foundations of cost-sensitive learning"."""
        false_alarm, miss = costs[0][1] - costs[0][0], costs[1][0] - costs[1][1]
        return cls(false_alarm / (false_alarm + miss) if len(costs) == 2 else 0.5, costs=list(map(list, costs)))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        if probabilities.shape[1] == 2:
            return (probabilities[:, 1] >= self.threshold).astype(int)
        if self.costs:
            return (probabilities @ np.array(self.costs)).argmin(axis=1)
        if self.cuts:
            return (_expected_ranks(probabilities)[:, None] > np.array(self.cuts)).sum(axis=1)
        return (probabilities * (self.class_weights or 1)).argmax(axis=1)


def to_fitting_scale(log_target: bool, values: np.ndarray) -> np.ndarray:
    return np.log1p(values) if log_target else values


def to_user_scale(log_target: bool, values: np.ndarray) -> np.ndarray:
    return np.expm1(np.maximum(values, 0)) if log_target else values


def score(truth: Truth, predictions: np.ndarray, rule: Rule) -> float:
    """The metric in its own units. It is NaN where undefined, as AUC is on one class."""
    metric, predictions = truth.metric, predictions.astype(float)
    if metric.needs == "labels":
        return _called(truth, truth.y, rule.decide(predictions))
    if metric.needs == "values":
        values = predictions[:, 0] if predictions.shape[1] == 1 else predictions
        return _called(truth, to_user_scale(metric.log_target, truth.y), to_user_scale(metric.log_target, values))
    predictions /= predictions.sum(axis=1, keepdims=True)
    return _called(truth, truth.y, predictions[:, 1] if predictions.shape[1] == 2 else predictions)


def signed_score(truth: Truth, predictions: np.ndarray, rule: Rule) -> float:
    """The score, signed so that more is better."""
    return direction(truth.metric) * score(truth, predictions, rule)


def direction(metric: Metric) -> int:
    return 1 if metric.greater_is_better else -1


def tuned_score(truth: Truth, predictions: np.ndarray) -> float:
    return score(truth, predictions, tune_rule(truth, predictions))


def tune_rule(truth: Truth, predictions: np.ndarray) -> Rule:
    """The rule that scores best on these rows. Ties go to the plain one, and costs leave nothing to tune.

    No rule changes a metric of probabilities, so that gets the plain one. A model's own comes from `tune_decision`.
    """
    if isinstance(truth.metric.score, MeanCost):
        return Rule.cheapest(truth.metric.score.costs)
    if truth.metric.needs != "labels":
        return Rule()
    if predictions.shape[1] == 2:
        candidates = [_best_threshold(truth, predictions)]
    elif truth.metric.ordinal:
        candidates = [_best_cuts(truth, predictions)]
    else:
        sizes = np.maximum(np.bincount(truth.y, truth.shares, predictions.shape[1]), 1)
        candidates = [Rule(class_weights=((sizes.max() / sizes) ** power).tolist()) for power in PRIOR_POWERS[1:]]
    return max([Rule(), *candidates], key=lambda rule: signed_score(truth, predictions, rule))


def constant_guess(problem: Problem) -> np.ndarray:
    """The best predictions for the scored rows that ignore the features. In time order they know only the past."""
    known = problem.truth_of(problem.splits[0].train) if problem.is_ordered else problem.truth
    return np.tile(known.loss.best_constant(known.y, known.weights, problem.task.n_outputs), (len(problem.scored), 1))


def _called(truth: Truth, y: np.ndarray, given: np.ndarray) -> float:
    weighing = {} if truth.weights is None else {"sample_weight": truth.weights}
    with warnings.catch_warnings(action="ignore"):
        return float(truth.metric.score(y, given, **weighing))


def _best_threshold(truth: Truth, predictions: np.ndarray) -> Rule:
    # The search stays clear of 0 and 1, but must reach the probabilities that a very rare class gets.
    margins = np.clip(predictions.mean(axis=0, dtype=float) / 10, 1e-9, 1e-3)
    ends = np.array([predictions[:, 1].min(), predictions[:, 1].max()], float)
    span = scipy.special.logit(np.clip(ends, margins[1], 1 - margins[0]))
    rules = [Rule(float(threshold)) for threshold in scipy.special.expit(np.linspace(span[0], span[1], THRESHOLDS))]
    scores = np.array([signed_score(truth, predictions, rule) for rule in rules])
    scores[np.isnan(scores)] = -np.inf
    # A broad peak carries over to new rows, and a lone spike does not.
    smooth = np.convolve(np.pad(scores, 2, mode="edge"), [1, 2, 3, 2, 1], mode="valid")
    peaks = np.flatnonzero(smooth == smooth.max())
    return rules[peaks[len(peaks) // 2]]


def _best_cuts(truth: Truth, predictions: np.ndarray) -> Rule:
    """Start where each class gets its true share of the rows, then move one cut at a time."""
    ranks, sign = _expected_ranks(predictions), direction(truth.metric)
    cuts = np.quantile(ranks, np.bincount(truth.y, minlength=predictions.shape[1]).cumsum()[:-1] / len(truth))

    def signed_score_of(tried: np.ndarray) -> float:
        return np.nan_to_num(sign * _called(truth, truth.y, np.searchsorted(tried, ranks)), nan=-np.inf)

    for step in ranks.std() * np.array([0.2, 0.1, 0.05]):
        for shift in step * np.eye(len(cuts)):
            cuts = max((np.sort(cuts + times * shift) for times in (0, -1, 1, -2, 2)), key=signed_score_of)
    return Rule(cuts=cuts.tolist())


def _expected_ranks(probabilities: np.ndarray) -> np.ndarray:
    return probabilities @ np.arange(probabilities.shape[1])
