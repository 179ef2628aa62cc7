"""Small trees, each fitted with more weight on the rows that the last ones got wrong.

Freund and Schapire 1997, "A decision-theoretic generalization of on-line learning"; Drucker 1997 for regression.
"""

from optuna.trial import BaseTrial
from sklearn.base import BaseEstimator
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._bases import decision_tree
from workbench_plugins.learners._saving import SavedAsArrays


class Classifier(SavedAsArrays, AdaBoostClassifier):
    pass


class Regressor(SavedAsArrays, AdaBoostRegressor):
    pass


def build(trial: BaseTrial, task: Task) -> BaseEstimator:
    return (Classifier if task.is_classification else Regressor)(
        decision_tree(task, max_depth=trial.suggest_int("max_depth", 1, 6), min_weight_fraction_leaf=0.0),
        n_estimators=trial.suggest_int("rounds", 20, 200, log=True),
        learning_rate=trial.suggest_float("learning_rate", 0.05, 1.0, log=True),
    )


def presets(task: Task) -> list[dict[str, float]]:
    return [{"max_depth": 1 if task.kind == "binary" else 4, "rounds": 60, "learning_rate": 0.7}]


@hookimpl
def workbench_learners() -> list[Learner]:
    return [Learner("adaboost", build, presets=presets, cost=4, late=True)]
