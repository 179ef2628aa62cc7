"""Classes as independent Gaussians in each column. John and Langley 1995, "Estimating continuous distributions"."""

from optuna.trial import BaseTrial
from sklearn.naive_bayes import GaussianNB

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._saving import SavedAsArrays


class NaiveBayes(SavedAsArrays, GaussianNB):
    pass


def build(trial: BaseTrial, task: Task) -> GaussianNB:
    return NaiveBayes(var_smoothing=trial.suggest_float("smoothing", 1e-6, 1, log=True))


@hookimpl
def workbench_learners() -> list[Learner]:
    tasks = {"binary", "multiclass"}
    return [Learner("naive_bayes", build, tasks=tasks, presets=[{"smoothing": 1e-2}], cost=0.1, late=True)]
