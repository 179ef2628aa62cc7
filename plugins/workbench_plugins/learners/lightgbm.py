"""Gradient-boosted trees, grown leaf by leaf. Ke et al. 2017, "LightGBM"."""

from functools import cached_property
from typing import Any, Self

import lightgbm
import numpy as np
import pandas as pd

from workbench import Learner, Task, UserError, get_loss, hookimpl
from workbench_plugins.learners._booster_trees import lightgbm_header, lightgbm_scores, without_ranges
from workbench_plugins.learners._boosting import Booster, Criteria, Rows, Training, check_parameter, through_link
from workbench_plugins.learners._estimator import (
    WIDE,
    Settings,
    Trial,
    suggest_loss,
    suggest_power,
    with_direct,
    with_powers,
)
from workbench_plugins.learners._lookup import is_traced

ABSOLUTE = ["l1", "regression_l1", "mae", "mean_absolute_error", "quantile"]
SQUARED = [
    "l2",
    "regression",
    "regression_l2",
    "mse",
    "mean_squared_error",
    "rmse",
    "l2_root",
    "root_mean_squared_error",
]
RELATIVE = ["mape", "mean_absolute_percentage_error"]
ROWS_TO_ENCODE_FIRST = 4000
LINKS = {"binary": "logistic", "cross_entropy": "logistic", "multiclass": "softmax"}
LINKS |= dict.fromkeys(["poisson", "tweedie", "gamma"], "log")


class LightGBM(Booster):
    criteria = Criteria(
        binary=["binary", "cross_entropy", "xentropy"],
        multiclass=["multiclass", "softmax"],
        of_residuals=[*SQUARED, *ABSOLUTE, "huber", "fair"],
        of_values=["poisson", "tweedie", "gamma", "cross_entropy", "xentropy", *RELATIVE],
        of_quantiles=ABSOLUTE + RELATIVE,
    )

    def _own_parameters(self) -> Settings:
        return _by_main_names(self.parameters or {})

    def _start(self, training: Rows, validation: Rows | None, is_category: list[bool], own: Settings) -> Training:
        parameters = {
            **objective(self.loss, self.n_classes_),
            "learning_rate": self.learning_rate,
            "seed": self.random_state or 0,
            "bagging_freq": 1,
            **QUIET_AND_REPEATABLE,
            **self.settings,
            **({"bagging_freq": 0} if "goss" in (own.get("boosting"), own.get("data_sample_strategy")) else {}),
            **own,
        }
        if parameters["objective"] == "l1" and "monotone_constraints" in own:  # LightGBM refuses the pair
            parameters |= {"objective": "huber", "alpha": 0.1}
        X, y, weights = training
        if self.n_classes_ == 2 and y.dtype.kind == "f":  # a teacher's probabilities
            parameters["objective"] = "cross_entropy"
        categories = np.flatnonzero(is_category).tolist()
        data = lightgbm.Dataset(X, y, weight=weights, categorical_feature=categories, params=parameters)
        # LightGBM fits one quantile at a time, so each has a booster, and they advance together.
        boosters = [lightgbm.Booster(parameters | one, data) for one in [{"alpha": q} for q in self._levels] or [{}]]
        if validation:
            checks = data.create_valid(*validation, params=parameters)
            for booster in boosters:
                booster.add_valid(checks, "validation")

        def step(rate: float) -> None:
            for booster in boosters:
                if rate != booster.params["learning_rate"]:
                    booster.reset_parameter({"learning_rate": rate})
                booster.update()

        def loss(results: list[Any]) -> float:
            if not results:
                raise UserError(f"The metric {own.get('metric')!r} in `parameters` gives no score to stop on.")
            _, _, value, is_higher_better = results[0][:4]
            return -value if is_higher_better else value

        def export(rounds: int) -> str | list[str]:
            texts = [without_ranges(booster.model_to_string(rounds)) for booster in boosters]
            return texts if texts[1:] else texts[0]

        return Training(
            step,
            lambda: sum(loss(booster.eval_valid()) for booster in boosters) / len(boosters),
            lambda: sum(loss(booster.eval_train()) for booster in boosters) / len(boosters),
            export,
            can_stop=parameters.get("boosting") != "dart",
        )

    @property
    def _texts(self) -> list[str]:
        return [self.model_] if isinstance(self.model_, str) else self.model_

    @cached_property
    def _booster(self) -> list[lightgbm.Booster]:
        return [lightgbm.Booster(model_str=text) for text in self._texts]

    def _predict(self, X: np.ndarray) -> np.ndarray:
        if not is_traced(X):
            return np.column_stack([np.asarray(booster.predict(X, num_threads=1)) for booster in self._booster])
        objective, _, details = lightgbm_header(self._texts[0])["objective"].partition(" ")
        scores = np.hstack([lightgbm_scores(text, X) for text in self._texts])
        if details.startswith("sigmoid:"):
            scores = scores * float(details.removeprefix("sigmoid:"))
        return scores * abs(scores) if details == "sqrt" else through_link(scores, LINKS.get(objective, ""))


class FixedRounds(LightGBM):
    """It never stops early: `num_iterations` among its settings says how long to train."""

    def fit(  # type: ignore[override]
        self,
        X: pd.DataFrame,
        y: np.ndarray,
        sample_weight: np.ndarray | None = None,
        directions: np.ndarray | None = None,
    ) -> Self:
        rounds = self.settings["num_iterations"]
        return super().fit(X, y, rounds=rounds, sample_weight=sample_weight, directions=directions)


MANAGED = ("learning_rate", "num_iterations", "early_stopping_round")
QUIET_AND_REPEATABLE = {"verbosity": -1, "num_threads": 1, "force_col_wise": True, "feature_pre_filter": False}


def _by_main_names(parameters: Settings) -> Settings:
    """Give each parameter its main name. Under an alias, the user's value would lose to the searched one."""
    aliases = lightgbm.basic._ConfigAliases._get_all_param_aliases() if parameters else {}
    main_names = {alias: name for name in aliases for alias in aliases[name]}
    managed = [alias for alias, name in main_names.items() if name in MANAGED]
    for name in parameters:
        check_parameter(name, "LightGBM", main_names, managed)
    return {main_names[name]: value for name, value in parameters.items()}


def objective(loss: str, n_classes: int) -> Settings:
    if levels := get_loss(loss).levels:
        return {"objective": "quantile", "alpha": levels[0]}
    if get_loss(loss).is_positive:
        return {"objective": loss}
    if not n_classes:
        return {"objective": {"mean": "l2", "median": "l1"}[get_loss(loss).estimates]}
    # Unbounded steps diverge once a class is nearly separated.
    kind = {"objective": "binary"} if n_classes == 2 else {"objective": "multiclass", "num_class": n_classes}
    return kind | {"max_delta_step": 3.0}


def build(trial: Trial, task: Task) -> LightGBM:
    settings = {
        "num_leaves": trial.suggest_int("num_leaves", 3, 200, log=True),
        "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 2, min(100, max(task.n_rows // 10, 3)), log=True),
        "feature_fraction_bynode": trial.suggest_float("feature_fraction", 0.1, 1.0),
        "bagging_fraction": trial.suggest_float("bagging_fraction", 0.6, 1.0),
        "lambda_l2": trial.suggest_float("lambda_l2", 0.01, 30, log=True),
        "extra_trees": trial.suggest_categorical("extra_trees", [False, True]),
        "min_data_per_group": int(np.clip(task.n_rows // 150, 20, 100)),  # or sets of rare levels fit noise
        "min_data_in_bin": 1,
    }
    if task.n_columns > WIDE:  # each leaf holds a histogram of every column
        settings |= {"max_bin": 31, "histogram_pool_size": 256}
    rate = trial.suggest_float("learning_rate", 0.02, 0.12, log=True)
    return LightGBM(suggest_loss(trial, task), rate, settings, suggest_power(trial, task))


def presets(task: Task) -> list[Settings]:
    leaves = int(np.clip(task.n_rows**0.5 / 5, 6, 48))
    fewest = int(np.clip(task.n_rows // 100, 2, 20))
    usual = {
        "view": "native",
        "num_leaves": leaves,
        "min_data_in_leaf": fewest,
        "feature_fraction": 0.4,
        "bagging_fraction": 0.9,
        "lambda_l2": 1.0,
        "extra_trees": False,
        "learning_rate": 0.06,
    }
    randomised = usual | {"extra_trees": True, "num_leaves": 2 * leaves, "feature_fraction": 0.8, "min_data_in_leaf": 3}
    encoded = usual | {"view": "target_encoded", "num_leaves": max(leaves // 2, 4), "feature_fraction": 0.3}
    ordered = [
        randomised | {"view": "arithmetic"},
        encoded if task.n_classes < 10 else usual,
        usual | {"view": "arithmetic"},
        randomised,
        usual | {"num_leaves": 4, "learning_rate": 0.12},
    ]
    first, second, *rest = with_powers(task, with_direct(task, ordered, is_first=False), [0.5, 1.0, 0.25, 1.0, 0.5])
    # A short search of a large table may fit only one. The encoded one is quicker, and its worst is less bad.
    return [second, first, *rest] if task.n_rows > ROWS_TO_ENCODE_FIRST else [first, second, *rest]


def students(task: Task) -> list[Settings]:
    """It follows one value a row. Under constraints, a teacher's quantiles are made from one too."""
    if task.n_classes > 10 or (task.quantiles and not task.monotone):
        return []
    settings = {"view": "native", "num_leaves": 40, "min_data_in_leaf": 10, "feature_fraction": 0.5}
    settings |= {"bagging_fraction": 1.0, "lambda_l2": 1.0, "extra_trees": False, "learning_rate": 0.08}
    return with_powers(task, [settings], [1.0])


def build_default(trial: Trial, task: Task) -> FixedRounds:
    """Build it with the library's own defaults: the yardstick of `workbench compare`."""
    return FixedRounds(task.loss, 0.1, {"num_iterations": 100, "max_delta_step": 0})


@hookimpl
def workbench_learners() -> list[Learner]:
    return [
        Learner(
            "lightgbm",
            build,
            view=("native", "target_encoded", "arithmetic"),
            presets=presets,
            keeps={"monotone"},
            students=students,
        ),
        Learner("lightgbm_default", build_default, view="native", cost=0.5, late=True, keeps={"monotone"}),
    ]
