"""Each class gets a random code word, and one two-class model predicts each bit. The nearest word wins.

Dietterich and Bakiri 1995, "Solving multiclass learning problems via error-correcting output codes".
"""

import numpy as np
from optuna.trial import BaseTrial
from sklearn.multiclass import OutputCodeClassifier

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._bases import FOR_TWO_CLASSES, base_learner
from workbench_plugins.learners._saving import SavedAsArrays, as_arrays
from workbench_plugins.learners._weighing import RoutesWeights


class OutputCodes(SavedAsArrays, RoutesWeights, OutputCodeClassifier):
    """scikit-learn's gives only the nearest class. The distances say how sure that is."""

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return as_arrays(self).decision_function(X)


def build(trial: BaseTrial, task: Task) -> OutputCodes:
    bits = trial.suggest_int("bits", 15, 60)
    return OutputCodes(base_learner(trial, task, FOR_TWO_CLASSES), code_size=bits / task.n_classes)


@hookimpl
def workbench_learners() -> list[Learner]:
    presets = [{"base": "tree", "min_samples_leaf": 2, "bits": 30}]
    return [Learner("ecoc", build, tasks={"multiclass"}, presets=presets, cost=4, late=True, stores_rows=True)]
