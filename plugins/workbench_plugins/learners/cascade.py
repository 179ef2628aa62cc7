"""A chain of boosted stages for rare positives. Each rejects most of what reaches it, and passes nearly all positives.

Viola and Jones 2001, "Rapid object detection using a boosted cascade of simple features".
"""

import math
import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from optuna.trial import BaseTrial
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.ensemble import AdaBoostClassifier

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._estimator import Splits
from workbench_plugins.learners._saving import as_arrays

FIRST_SIZE = 2  # stumps
LARGEST_SIZE = 256
SETTING_FOLDS = 2  # the last of the inner folds, kept aside to set the thresholds
FEWEST_NEGATIVES = 5
ROUNDING = 1e-12  # a threshold is some rows' very score, and they must pass


@dataclass(frozen=True)
class Stage:
    booster: Any  # in arrays, or in format 1 scikit-learn's own
    threshold: float

    def margins(self, X: np.ndarray) -> np.ndarray:
        """A row passes if its margin is not negative."""
        return as_arrays(self.booster).decision_function(X) - self.threshold + ROUNDING if X.shape[0] else np.zeros(0)


class Cascade(BaseEstimator):
    def __init__(self, hit_rate: float, false_alarm_rate: float, stages: int, random_state: int | None = None) -> None:
        self.hit_rate = hit_rate
        self.false_alarm_rate = false_alarm_rate
        self.stages = stages
        self.random_state = random_state

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        cv: Splits = (),
        sample_weight: np.ndarray | None = None,
        deadline: float = math.inf,
    ) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        positives, check_positives = _divided(y == 1, cv)
        negatives, check_negatives = _divided(y == 0, cv)
        self.stages_: list[Stage] = []
        size = FIRST_SIZE
        while len(self.stages_) < self.stages:
            rows = np.append(negatives, positives)
            while True:
                stage = self._stage(size, X, y, weights, rows, check_positives)
                alarms = np.average(stage.margins(X[check_negatives]) >= 0, weights=weights[check_negatives])
                is_enough = alarms < self.false_alarm_rate
                if is_enough or size >= LARGEST_SIZE or time.monotonic() > deadline:
                    break
                size = min(2 * size, LARGEST_SIZE)
            if is_enough or not self.stages_:  # a stage that misses its rates ends the chain
                self.stages_.append(stage)
            negatives, check_negatives = (some[stage.margins(X[some]) >= 0] for some in (negatives, check_negatives))
            if not is_enough or min(len(negatives), len(check_negatives)) < FEWEST_NEGATIVES:
                break
            size += size // 2
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Rows rank by how many stages they reach, and then by their margin in the last of those."""
        scores = np.zeros(len(X))
        alive = np.arange(len(X))
        for depth, stage in enumerate(self.stages_):
            margins = stage.margins(X[alive])
            scores[alive] = depth + expit(4 * margins)
            alive = alive[margins >= 0]
        return scores - len(self.stages_) + 0.5

    def to_onnx(self, X: Any) -> Any:
        """In a graph, every row goes through every stage."""
        scores = None
        for depth, stage in reversed(list(enumerate(self.stages_))):
            margins = stage.margins(X)
            own = depth + expit(4 * margins)
            scores = own if scores is None else np.where(margins >= 0, scores, own)
        return scores - (len(self.stages_) - 0.5)  # type: ignore[operator]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (self.decision_function(X) >= 0).astype(int)

    def findings(self, X: np.ndarray, y: np.ndarray) -> list[dict[str, float]]:
        """What each stage does to held-out rows, beside what it was set for."""
        table = []
        alive = np.ones(len(X), bool)
        skipping = 0.0
        not_skipping = 0.0
        for number, stage in enumerate(self.stages_, start=1):
            began = time.perf_counter()
            passes = stage.margins(X[alive]) >= 0
            middle = time.perf_counter()
            stage.margins(X)
            skipping = skipping + middle - began
            not_skipping = not_skipping + time.perf_counter() - middle
            reached = y[alive]
            alive[alive] = passes
            table.append(
                {
                    "stage": number,
                    "stumps": len(stage.booster.grove["roots"]),
                    "hit rate": _share(passes[reached == 1]),
                    "false alarms": _share(passes[reached == 0]),
                    "hit rate so far": _share(alive[y == 1]),
                    "h^n": self.hit_rate**number,
                    "false alarms so far": _share(alive[y == 0]),
                    "f^n": self.false_alarm_rate**number,
                    "time saved so far": 1 - skipping / not_skipping,
                }
            )
        return table

    def _stage(
        self, size: int, X: np.ndarray, y: np.ndarray, weights: np.ndarray, rows: np.ndarray, positives: np.ndarray
    ) -> Stage:
        """Fitted on `rows`, with both classes weighing the same, and set to pass enough of the `positives`."""
        booster = AdaBoostClassifier(n_estimators=size, random_state=self.random_state)
        booster.fit(X[rows], y[rows], weights[rows] / np.bincount(y[rows], weights[rows])[y[rows]])
        scores = booster.decision_function(X[positives])
        threshold = np.quantile(scores, 1 - self.hit_rate, weights=weights[positives], method="inverted_cdf")
        return Stage(as_arrays(booster), threshold)


def _divided(is_wanted: np.ndarray, cv: Splits) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit on, and those to set thresholds on. Very few must serve as both."""
    rows = fitting = np.flatnonzero(is_wanted)
    setting = rows[:0]
    for train, test in cv[-min(SETTING_FOLDS, max(len(cv) - 1, 1)) :]:
        fitting = np.intersect1d(fitting, train)
        setting = np.append(setting, test[is_wanted[test]])
    return (fitting, setting) if len(fitting) and len(setting) else (rows, rows)


def _share(flags: np.ndarray) -> float:
    return float(flags.mean()) if len(flags) else math.nan


def build(trial: BaseTrial, task: Task) -> Cascade:
    return Cascade(
        trial.suggest_float("hit_rate", 0.9, 0.999),
        trial.suggest_float("false_alarm_rate", 0.2, 0.7),
        trial.suggest_int("stages", 2, 10),
    )


@hookimpl
def workbench_learners() -> list[Learner]:
    presets = [{"hit_rate": 0.99, "false_alarm_rate": 0.5, "stages": 10}]
    return [Learner("cascade", build, tasks={"binary"}, presets=presets, cost=5, late=True)]
