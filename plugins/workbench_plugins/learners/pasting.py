"""Base learners on samples drawn without replacement. Breiman 1999, "Pasting small votes"."""

from optuna.trial import BaseTrial
from sklearn.base import BaseEstimator

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._bases import committee


def build(trial: BaseTrial, task: Task) -> BaseEstimator:
    return committee(trial, task, bootstrap=False, max_samples=trial.suggest_float("rows", 0.2, 0.8))


@hookimpl
def workbench_learners() -> list[Learner]:
    presets = [{"base": "tree", "min_samples_leaf": 1, "copies": 30, "rows": 0.5}]
    return [Learner("pasting", build, presets=presets, cost=3, late=True, stores_rows=True)]
