"""One two-class model for each class. Rifkin and Klautau 2004, "In defense of one-vs-all classification"."""

from optuna.trial import BaseTrial
from sklearn.multiclass import OneVsRestClassifier

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._bases import base_learner
from workbench_plugins.learners._saving import SavedAsArrays
from workbench_plugins.learners._weighing import RoutesWeights


class OneVsRest(SavedAsArrays, RoutesWeights, OneVsRestClassifier):
    pass


def build(trial: BaseTrial, task: Task) -> OneVsRest:
    # No trees: where all of them give a probability of zero, no class would be left.
    return OneVsRest(base_learner(trial, task, ("linear", "svm")))


@hookimpl
def workbench_learners() -> list[Learner]:
    presets = [{"base": "linear", "penalty": 1.0}, {"base": "svm", "C": 3.0}]
    return [Learner("one_vs_rest", build, tasks={"multiclass"}, presets=presets, cost=2, late=True, stores_rows=True)]
