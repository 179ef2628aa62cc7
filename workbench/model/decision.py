"""The rule that a finished model decides by, whatever its metric, and how well that rule finds each class."""

from dataclasses import dataclass

import numpy as np

from workbench.api.records import Metric
from workbench.data.posing.problem import Problem
from workbench.data.posing.truth import Truth
from workbench.model.scoring import Rule, tune_rule

WEIGHT_POWERS = np.linspace(0, 1, 9)[1:]
EVIDENCE = 2.0  # standard errors
AMPLE_ROWS = 2000  # in the rarest class: on so many, tuning a rule hardly flatters it


@dataclass(frozen=True)
class ClassRates:
    rows: int  # of the class, on which they were measured
    precision: float  # NaN if the class is never predicted
    recall: float


def tuned_for(metric: Metric) -> str:
    """A metric of probabilities leaves it open. Kappa is like F1 for a rare class, and like accuracy for even ones."""
    return "kappa" if metric.needs == "probabilities" else metric.name


def tune_decision(truth: Truth, predictions: np.ndarray) -> Rule:
    """The rule to predict with. To score predictions, `tune_rule` is enough.

    Kappa is taken as the probabilities expect it, which is far steadier than counting a rare class's few rows.
    """
    if truth.metric.needs != "probabilities":
        return tune_rule(truth, predictions)
    probabilities, shares = predictions.astype(float), truth.shares
    if not _tell_classes_apart(truth, probabilities):
        return Rule()
    if probabilities.shape[1] == 2:
        candidates = _threshold_rules(probabilities[:, 1], shares)
    else:
        sizes = np.maximum(shares @ probabilities, 1)
        candidates = [Rule(class_weights=((sizes.max() / sizes) ** power).tolist()) for power in WEIGHT_POWERS]
    return max([Rule(), *candidates], key=lambda rule: _expected_kappa(probabilities, shares, rule))


def class_rates(problem: Problem, predictions: np.ndarray, rule: Rule) -> list[ClassRates]:
    """A worker's job: each class's precision and recall on new rows, from out-of-fold predictions."""
    rows, decided = _held_out_decisions(problem, predictions, rule)
    truth, classes = problem.truth[rows], predictions.shape[1]
    found = np.bincount(truth.y, truth.shares * (decided == truth.y), classes)
    with np.errstate(invalid="ignore"):
        precisions = found / np.bincount(decided, truth.shares, classes)
        recalls = found / np.bincount(truth.y, truth.shares, classes)
    sizes = np.bincount(truth.y, minlength=classes)
    return list(map(ClassRates, sizes.tolist(), precisions.tolist(), recalls.tolist()))


def _held_out_decisions(problem: Problem, predictions: np.ndarray, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
    """Some scored rows, and their labels by a rule that was not fitted to their true ones."""
    truth = problem.truth
    is_flattered = truth.metric.needs == "labels" and np.bincount(truth.y).min() < AMPLE_ROWS
    if not is_flattered or not problem.scored_splits:
        return np.arange(len(truth)), rule.decide(predictions)
    rows, decided = [], []
    for train, test in problem.scored_splits:
        rows.append(test)
        decided.append(tune_rule(truth[train], predictions[train]).decide(predictions[test]))
    return np.concatenate(rows), np.concatenate(decided)


def _tell_classes_apart(truth: Truth, probabilities: np.ndarray) -> bool:
    """Whether the true classes get clearly more probability than shuffled ones would.

    If not, the probabilities are all alike, and a threshold among them could flag no new row or every one.
    """
    shares = truth.shares / len(truth)
    priors = np.bincount(truth.y, shares, probabilities.shape[1])
    excess = probabilities - shares @ probabilities
    excess -= (excess @ priors)[:, None]
    lead = shares @ excess[np.arange(len(truth)), truth.y]
    return bool(lead > EVIDENCE * np.sqrt(shares**2 @ excess**2 @ priors))


def _threshold_rules(probabilities: np.ndarray, shares: np.ndarray) -> list[Rule]:
    """The best cut between two of the probabilities, or none if they are all equal."""
    levels, places = np.unique(probabilities, return_inverse=True)
    if len(levels) == 1:
        return []
    shares = shares / shares.sum()
    positives = shares @ probabilities
    passed = np.bincount(places, shares).cumsum()[:-1]
    missed = np.bincount(places, shares * probabilities).cumsum()[:-1]
    best = _kappa(positives - missed, 1 - passed, positives).argmax()
    return [Rule(float(levels[best : best + 2].mean()))]


def _expected_kappa(probabilities: np.ndarray, shares: np.ndarray, rule: Rule) -> float:
    """The mean over the classes, each against the rest."""
    decided, classes, shares = rule.decide(probabilities), probabilities.shape[1], shares / shares.sum()
    found = np.bincount(decided, shares * probabilities[np.arange(len(decided)), decided], classes)
    return float(_kappa(found, np.bincount(decided, shares, classes), shares @ probabilities).mean())


def _kappa(found: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Cohen 1960: F1, less what chance would find. The arguments are shares of all rows."""
    by_chance = predicted * actual
    return 2 * (found - by_chance) / np.maximum(predicted + actual - 2 * by_chance, 1e-12)
