"""A tree with one split. Iba and Langley 1992, "Induction of one-level decision trees"."""

from optuna.trial import BaseTrial
from sklearn.base import BaseEstimator

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._bases import decision_tree


def build(trial: BaseTrial, task: Task) -> BaseEstimator:
    return decision_tree(task, max_depth=1, min_samples_leaf=trial.suggest_float("smallest_side", 1e-3, 0.3, log=True))


@hookimpl
def workbench_learners() -> list[Learner]:
    return [Learner("stump", build, presets=[{"smallest_side": 1e-3}], cost=0.1, late=True)]
