"""Gradient-boosted trees, grown level by level. Chen and Guestrin 2016, "XGBoost"."""

import json
from functools import cached_property, partial
from typing import Any

import numpy as np
import xgboost

from workbench import Learner, Task, hookimpl
from workbench_plugins.learners._booster_trees import xgboost_scores
from workbench_plugins.learners._boosting import (
    Booster,
    Criteria,
    Rows,
    Training,
    check_parameter,
    names_in,
    through_link,
)
from workbench_plugins.learners._estimator import WIDE, Settings, Trial, suggest_power, with_powers
from workbench_plugins.learners._lookup import is_traced
from workbench_plugins.learners._vector_leaves import VectorLeaves

LARGE_CELLS = 5_000_000  # beyond which the rows are kept only as bins, which take an eighth of the memory
BINNING_ROWS = 50_000
MANY_LEVELS = 10_000  # a split on one level at a time fits far less noise than one on a set of hundreds
MANAGED = ("eta", "learning_rate", "n_estimators", "num_boost_round", "early_stopping_rounds")
QUANTILES = ["reg:absoluteerror", "reg:quantileerror"]
HIGHER_IS_BETTER = ("auc", "aucpr", "map", "ndcg", "pre", "ams")
HUBER_REACH = 0.1  # standard deviations of the target
LINKS = {"binary:logistic": "logistic", "reg:logistic": "logistic", "multi:softprob": "softmax"}
LINKS |= dict.fromkeys(["count:poisson", "reg:tweedie", "reg:gamma"], "log")
SEARCHED_AS = {"reg_lambda": "lambda"}


class XGBoost(Booster):
    reports_root = True
    criteria = Criteria(
        binary=["binary:logistic", "reg:logistic"],
        multiclass=["multi:softprob"],
        of_residuals=["reg:squarederror", "reg:pseudohubererror", *QUANTILES, "rmse", "mae", "mphe", "quantile"],
        of_values=["count:poisson", "reg:tweedie", "reg:gamma", "reg:logistic"],  # squaredlogerror hardly learns
        of_quantiles=QUANTILES,
    )

    def _own_parameters(self) -> Settings:
        return {SEARCHED_AS.get(name, name): value for name, value in (self.parameters or {}).items()}

    def _start(self, training: Rows, validation: Rows | None, is_category: list[bool], own: Settings) -> Training:
        parameters = {**self._objective(), "seed": self.random_state or 0, "nthread": 1, "verbosity": 0}
        parameters |= self.settings | own
        if isinstance(own.get("interaction_constraints"), list):  # as a list, it would need named columns
            parameters["interaction_constraints"] = json.dumps(own["interaction_constraints"])
        if isinstance(own.get("monotone_constraints"), list):
            parameters["monotone_constraints"] = tuple(own["monotone_constraints"])
        if "eval_metric" in own:
            parameters["eval_metric"] = names_in(own["eval_metric"])
        gradients = None
        if parameters["objective"] in QUANTILES and "monotone_constraints" in own:
            parameters = {"eval_metric": "mae"} | parameters | {"objective": "reg:squarederror"}
            gradients = partial(_huber_gradients, training)
        types = ["c" if category else "q" for category in is_category]
        options: Settings = {"feature_types": types, "enable_categorical": True, "nthread": 1}
        if training.X.size > LARGE_CELLS and not own.keys() & {"booster", "tree_method"}:
            data = _binned(training, is_category, **options, max_bin=parameters.get("max_bin"))
        else:
            data = _matrix(training, **options)
        checks = [_matrix(validation, **options)] if validation else []
        booster = xgboost.Booster(parameters, [data, *checks])
        for name in own:
            check_parameter(name, "XGBoost", _parameter_names(booster), MANAGED)
        rates: list[float] = []

        def step(rate: float) -> None:
            if rates[-1:] != [rate]:
                booster.set_param({"eta": rate})
            booster.update(data, len(rates), gradients)
            rates.append(rate)

        return Training(
            step,
            lambda: _loss(booster.eval(checks[0])),
            lambda: _loss(booster.eval(data)),
            lambda rounds: bytes(booster[:rounds].save_raw("ubj")),
            can_stop=own.get("booster") != "dart" and not own.get("rate_drop"),
        )

    def _objective(self) -> Settings:
        if self._is_logged:
            return {"objective": {"poisson": "count:poisson", "tweedie": "reg:tweedie"}[self.loss]}
        if not self.n_classes_:
            return {"objective": {"mean": "reg:squarederror", "median": "reg:absoluteerror"}[self._estimates]}
        if self.n_classes_ == 2:
            return {"objective": "binary:logistic"}
        return {"objective": "multi:softprob", "num_class": self.n_classes_}

    @cached_property
    def _booster(self) -> xgboost.Booster:
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.model_))

    @cached_property
    def _link(self) -> str:
        return LINKS.get(json.loads(self._booster.save_config())["learner"]["objective"]["name"], "")

    def _predict(self, X: np.ndarray) -> np.ndarray:
        booster = self._booster
        scores = xgboost_scores(booster, X) if is_traced(X) else booster.inplace_predict(X, predict_type="margin")
        return through_link(scores.reshape(X.shape[0], -1).astype(float), self._link)


def _loss(report: str) -> float:
    """The loss in a line such as `[0] eval-auc:0.95`. Of several metrics the last counts, as it does in XGBoost."""
    metric, _, value = report.rpartition("eval-")[2].rpartition(":")
    return -float(value) if metric.partition("@")[0] in HIGHER_IS_BETTER else float(value)


def _huber_gradients(rows: Rows, predictions: np.ndarray, _: xgboost.DMatrix) -> tuple[np.ndarray, np.ndarray]:
    """They stand in for absolute error's, under which XGBoost ignores monotone constraints."""
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    return weights * np.clip(predictions.ravel() - rows.y, -HUBER_REACH, HUBER_REACH), weights


def _matrix(rows: Rows, **options: Any) -> xgboost.DMatrix:
    return xgboost.DMatrix(rows.X, rows.y, weight=rows.weights, **options)


def _binned(rows: Rows, is_category: list[bool], **options: Any) -> xgboost.DMatrix:
    """The bins come from a sample. Every category's codes are added to it, or a rare one would share a bin."""
    drawn = np.random.default_rng(0).permutation(len(rows.X))[:BINNING_ROWS]
    highest = np.where(is_category, np.fmax.reduce(rows.X), np.nan)
    codes = np.minimum(np.arange(np.nanmax([0, *highest]) + 1)[:, None], highest, dtype=np.float32)
    bins = xgboost.QuantileDMatrix(np.vstack([rows.X[drawn], codes]), **options)
    return xgboost.QuantileDMatrix(rows.X, rows.y, weight=rows.weights, ref=bins, **options)


def _parameter_names(booster: xgboost.Booster) -> set[str]:
    """The common ones, and those in its configuration, which depend on the objective and the kind of booster."""
    names = set(xgboost.XGBRegressor().get_xgb_params())
    json.loads(booster.save_config(), object_hook=names.update)
    return names


def build(trial: Trial, task: Task) -> Booster:
    settings = {
        "max_depth": trial.suggest_int("max_depth", 2, 8 if task.n_columns > WIDE else 10),
        "min_child_weight": trial.suggest_float("min_child_weight", 0.05, 20, log=True),
        "subsample": trial.suggest_float("subsample", 0.6, 1.0),
        "colsample_bylevel": trial.suggest_float("colsample_bylevel", 0.2, 1.0),
        "lambda": trial.suggest_float("lambda", 0.1, 30, log=True),
        "max_cat_to_onehot": trial.suggest_categorical("max_cat_to_onehot", [4, 64, MANY_LEVELS]),
    }
    if task.n_columns > WIDE:  # each node holds a histogram of every column
        settings |= {"max_bin": 32, "max_cached_hist_node": 32}
    rate = trial.suggest_float("learning_rate", 0.02, 0.15, log=True)
    if task.joint:
        return VectorLeaves(task.loss, rate, settings, columns=task.joint)
    return XGBoost(task.loss, rate, settings, suggest_power(trial, task))


def presets(task: Task) -> list[Settings]:
    depth = 4 if task.n_rows < 2000 else 6
    usual = {
        "view": "native",
        "max_depth": depth,
        "min_child_weight": 0.5,
        "subsample": 0.8,
        "colsample_bylevel": 0.6,
        "lambda": 2.0,
        "max_cat_to_onehot": MANY_LEVELS,
        "learning_rate": 0.07,
    }
    deep = usual | {"max_depth": depth + 2, "lambda": 10.0, "colsample_bylevel": 0.4}
    encoded = deep | {"view": "target_encoded" if task.n_classes < 10 else "native"}
    return with_powers(task, [usual, encoded, usual | {"view": "arithmetic"}], [0.5, 0.25, 1.0])


@hookimpl
def workbench_learners() -> list[Learner]:
    return [
        Learner(
            "xgboost",
            build,
            view=("native", "target_encoded", "arithmetic"),
            presets=presets,
            cost=1.5,
            keeps={"monotone"},
            joint=True,
        )
    ]
