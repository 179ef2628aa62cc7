"""The rule that a finished model decides by, whatever its metric, and how well that rule finds each class."""

from dataclasses import dataclass

import numpy as np

from workbench.api.records import Metric
from workbench.data.posing.decision import Decision
from workbench.data.posing.problem import Problem
from workbench.data.posing.truth import Truth
from workbench.model.scoring import tune_rule

AMPLE_ROWS = 2000  # in the rarest class: on so many, tuning a rule hardly flatters it


@dataclass(frozen=True)
class ClassRates:
    rows: int  # of the class, on which they were measured
    precision: float  # NaN if the class is never predicted
    recall: float


def tuned_for(metric: Metric) -> str:
    """The name of what a rule is tuned for.

    A metric of probabilities leaves that open. Kappa is like F1 for a rare class, and like accuracy for even ones.
    """
    return "kappa" if metric.needs == "probabilities" else metric.name


def tune_decision(truth: Truth, predictions: np.ndarray) -> Decision:
    """The rule to predict with. To score predictions, `tune_rule` is enough."""
    return truth.head.decision_for(truth.metric).tuned_to_serve(truth, predictions)


def class_rates(problem: Problem, predictions: np.ndarray, rule: Decision) -> list[ClassRates]:
    """A worker's job: each class's precision and recall on new rows, from out-of-fold predictions."""
    rows, decided = _held_out_decisions(problem, predictions, rule)
    truth = problem.truth[rows]
    classes = len(problem.head.classes)
    found = np.bincount(truth.y, truth.shares * (decided == truth.y), classes)
    said = np.bincount(decided, truth.shares, classes)[:classes]  # a decision need not be a class
    with np.errstate(invalid="ignore"):
        precisions = found / said
        recalls = found / np.bincount(truth.y, truth.shares, classes)
    sizes = np.bincount(truth.y, minlength=classes)
    return list(map(ClassRates, sizes.tolist(), precisions.tolist(), recalls.tolist()))


def _held_out_decisions(problem: Problem, predictions: np.ndarray, rule: Decision) -> tuple[np.ndarray, np.ndarray]:
    """Some scored rows, and their labels by a rule that was not fitted to their true ones."""
    truth = problem.truth
    is_flattered = truth.metric.needs == "labels" and np.bincount(truth.y).min() < AMPLE_ROWS
    if not is_flattered or not problem.scored_splits:
        return np.arange(len(truth)), rule.decide(predictions)
    rows = []
    decided = []
    for train, test in problem.scored_splits:
        rows.append(test)
        decided.append(tune_rule(truth[train], predictions[train]).decide(predictions[test]))
    return np.concatenate(rows), np.concatenate(decided)
