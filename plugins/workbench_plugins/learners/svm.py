"""A support vector machine with a Gaussian kernel. Cortes and Vapnik 1995, "Support-vector networks"."""

from optuna.trial import BaseTrial
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._saving import SavedAsArrays
from workbench_plugins.learners._weighing import ScaledTarget


class Classifier(SavedAsArrays, SVC):
    pass


def build(trial: BaseTrial, task: Task) -> BaseEstimator:
    settings = {
        "C": trial.suggest_float("C", 0.1, 100, log=True),
        "gamma": trial.suggest_float("narrowness", 0.03, 10, log=True) / task.n_columns,
    }
    if task.is_classification:
        return Classifier(**settings)
    return ScaledTarget(SVR(**settings), transformer=StandardScaler())


@hookimpl
def workbench_learners() -> list[Learner]:
    return [Learner("svm", build, presets=[{"C": 3.0, "narrowness": 1.0}], cost=6, late=True, stores_rows=True)]
