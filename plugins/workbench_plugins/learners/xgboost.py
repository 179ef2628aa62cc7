"""Gradient-boosted trees, grown level by level. Chen and Guestrin 2016, "XGBoost"."""

from functools import cached_property
from typing import Any

import numpy as np
import xgboost
from optuna.trial import BaseTrial

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._boosting import Booster, Session
from workbench_plugins.learners._estimator import suggest_power, with_powers


class XGBoost(Booster):
    def _start(
        self,
        X: np.ndarray,
        y: np.ndarray,
        validation: tuple[np.ndarray, np.ndarray] | None,
        is_category: list[bool],
        settings: dict[str, Any],
    ) -> Session:
        types = ["c" if category else "q" for category in is_category]
        data, *checks = (
            xgboost.DMatrix(*rows, feature_types=types, enable_categorical=True, nthread=1)
            for rows in ([(X, y), validation] if validation else [(X, y)])
        )
        parameters = {**self._objective(), "seed": self.random_state or 0, "nthread": 1, "verbosity": 0}
        booster = xgboost.Booster(parameters | settings, [data, *checks])
        rates: list[float] = []

        def step(rate: float) -> None:
            if rates[-1:] != [rate]:
                booster.set_param({"eta": rate})
            booster.update(data, len(rates))
            rates.append(rate)

        return Session(
            step,
            lambda: float(booster.eval(checks[0]).rpartition(":")[2]),
            lambda rounds: bytes(booster[:rounds].save_raw("ubj")),
        )

    def _objective(self) -> dict[str, Any]:
        if not self.n_classes_:
            return {"objective": "reg:absoluteerror" if self.loss == "absolute_error" else "reg:squarederror"}
        if self.n_classes_ == 2:
            return {"objective": "binary:logistic"}
        return {"objective": "multi:softprob", "num_class": self.n_classes_}

    @cached_property
    def _booster(self) -> xgboost.Booster:
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.model_))

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self._booster.inplace_predict(X)


def build(trial: BaseTrial, task: Task) -> XGBoost:
    settings = {
        "max_depth": trial.suggest_int("max_depth", 2, 10),
        "min_child_weight": trial.suggest_float("min_child_weight", 0.05, 20, log=True),
        "subsample": trial.suggest_float("subsample", 0.6, 1.0),
        "colsample_bylevel": trial.suggest_float("colsample_bylevel", 0.2, 1.0),
        "lambda": trial.suggest_float("lambda", 0.1, 30, log=True),
        "max_cat_to_onehot": trial.suggest_categorical("max_cat_to_onehot", [4, 64]),
    }
    rate = trial.suggest_float("learning_rate", 0.02, 0.15, log=True)
    return XGBoost(task.loss, rate, settings, suggest_power(trial, task))


def presets(task: Task) -> list[dict[str, Any]]:
    depth = 4 if task.n_rows < 2000 else 6
    usual = {
        "view": "native",
        "max_depth": depth,
        "min_child_weight": 0.5,
        "subsample": 0.8,
        "colsample_bylevel": 0.6,
        "lambda": 2.0,
        "max_cat_to_onehot": 64,
        "learning_rate": 0.07,
    }
    deep = usual | {"max_depth": depth + 2, "lambda": 10.0, "colsample_bylevel": 0.4}
    encoded = deep | {"view": "target_encoded" if task.n_classes < 10 else "native"}
    return with_powers(task, [usual, encoded, usual | {"view": "arithmetic"}], [0.5, 0.25, 1.0])


@hookimpl
def workbench_learners() -> list[Learner]:
    return [Learner("xgboost", build, view=("native", "target_encoded", "arithmetic"), presets=presets, cost=1.5)]
