"""Base learners on all rows but random columns. Ho 1998, "The random subspace method"."""

from optuna.trial import BaseTrial
from sklearn.base import BaseEstimator

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._bases import committee


def build(trial: BaseTrial, task: Task) -> BaseEstimator:
    return committee(trial, task, bootstrap=False, max_features=trial.suggest_float("column_share", 0.2, 0.9))


@hookimpl
def workbench_learners() -> list[Learner]:
    presets = [{"base": "tree", "min_samples_leaf": 1, "copies": 30, "column_share": 0.6}]
    return [Learner("random_subspace", build, presets=presets, cost=3, late=True, stores_rows=True)]
