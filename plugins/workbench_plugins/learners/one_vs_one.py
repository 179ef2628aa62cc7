"""One two-class model for each pair of classes, and a vote. Fuernkranz 2002, "Round robin classification"."""

from optuna.trial import BaseTrial
from sklearn.multiclass import OneVsOneClassifier

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._bases import FOR_TWO_CLASSES, base_learner
from workbench_plugins.learners._saving import SavedAsArrays
from workbench_plugins.learners._weighing import RoutesWeights


class OneVsOne(SavedAsArrays, RoutesWeights, OneVsOneClassifier):
    pass


def build(trial: BaseTrial, task: Task) -> OneVsOne:
    return OneVsOne(base_learner(trial, task, FOR_TWO_CLASSES))


@hookimpl
def workbench_learners() -> list[Learner]:
    presets = [{"base": "linear", "penalty": 1.0}, {"base": "svm", "C": 3.0}]
    return [Learner("one_vs_one", build, tasks={"multiclass"}, presets=presets, cost=2, late=True, stores_rows=True)]
