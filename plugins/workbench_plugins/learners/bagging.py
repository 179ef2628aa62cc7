"""Base learners on samples drawn with replacement. Breiman 1996, "Bagging predictors"."""

from optuna.trial import BaseTrial
from sklearn.base import BaseEstimator

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._bases import committee


def build(trial: BaseTrial, task: Task) -> BaseEstimator:
    return committee(trial, task, bootstrap=True, max_samples=trial.suggest_float("rows", 0.4, 1.0))


@hookimpl
def workbench_learners() -> list[Learner]:
    presets = [{"base": "tree", "min_samples_leaf": 1, "copies": 30, "rows": 1.0}]
    return [Learner("bagging", build, presets=presets, cost=4, late=True, stores_rows=True)]
