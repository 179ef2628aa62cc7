"""Boosting in which each round ignores some earlier trees. Rashmi and Gilad-Bachrach 2015, "DART".

Later rounds rescale earlier trees, so it cannot stop early, and the number of rounds is searched.
"""

from optuna.trial import BaseTrial

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners.lightgbm import FixedRounds


def build(trial: BaseTrial, task: Task) -> FixedRounds:
    settings = {
        "boosting": "dart",
        "num_iterations": trial.suggest_int("rounds", 50, 400, log=True),
        "drop_rate": trial.suggest_float("drop_rate", 0.02, 0.3, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 4, 64, log=True),
        "min_data_in_leaf": min(20, task.n_rows // 20 + 1),
        "feature_fraction_bynode": 0.6,
    }
    return FixedRounds(task.loss, trial.suggest_float("learning_rate", 0.08, 0.4, log=True), settings)


@hookimpl
def workbench_learners() -> list[Learner]:
    presets = [{"rounds": 150, "drop_rate": 0.1, "num_leaves": 12, "learning_rate": 0.2}]
    return [Learner("dart", build, view="native", presets=presets, cost=5, late=True, keeps={"monotone"})]
