"""One decision tree. Breiman, Friedman, Olshen and Stone 1984, "Classification and regression trees"."""

from optuna.trial import BaseTrial
from sklearn.base import BaseEstimator

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._bases import decision_tree


def build(trial: BaseTrial, task: Task) -> BaseEstimator:
    return decision_tree(
        task,
        max_depth=trial.suggest_int("max_depth", 2, 20),
        min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 50, log=True),
    )


@hookimpl
def workbench_learners() -> list[Learner]:
    return [Learner("tree", build, presets=[{"max_depth": 8, "min_samples_leaf": 5}], cost=0.2, late=True)]
