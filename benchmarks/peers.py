"""A peer's turn: read train.csv and test.csv in the working folder, and write predictions.csv.

race.py runs this with the peer's own interpreter, as `peers.py SYSTEM TARGET TASK METRIC SECONDS`.
"""

import sys
from functools import partial

import pandas as pd


def autogluon(preset, X, y, test, task, metric, seconds):
    from autogluon.tabular import TabularPredictor

    # Its heavier presets would otherwise start a Ray cluster.
    no_ray = {
        "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"},
        "ds_args": {"memory_safe_fits": False, "enable_ray_logging": False},
    }
    model = TabularPredictor(y.name, problem_type=task, eval_metric=metric, verbosity=1)
    return model.fit(X.join(y), presets=preset, time_limit=seconds, **no_ray), test


def flaml(X, y, test, task, metric, seconds):
    from flaml import AutoML

    model = AutoML(task=task if task == "regression" else "classification", metric=metric, seed=0, verbose=1)
    # By default it refits on all rows once the budget is spent, and on a large table it then runs far over.
    model.fit(X, y, time_budget=seconds, retrain_full="budget" if len(y) > 100_000 else True)
    return model, test


def mljar(X, y, test, task, metric, seconds):
    from supervised import AutoML

    model = AutoML(
        mode="Compete",
        ml_task=task if task == "regression" else f"{task}_classification",
        eval_metric={"roc_auc": "auc", "log_loss": "logloss"}.get(metric, metric),
        total_time_limit=seconds,
    )
    model.fit(X, y if task == "regression" else y.astype(str))  # it would rename True and False
    if task != "regression":  # it has no `classes_`, and names its probabilities only here
        names = model.predict_all(test.head()).columns.drop("label")
        model.classes_ = names.str.removeprefix("prediction_")
    return model, test


def lightgbm(X, y, test, task, metric, seconds):
    from lightgbm import LGBMClassifier, LGBMRegressor

    types = {name: pd.CategoricalDtype(X[name].dropna().unique()) for name in X.select_dtypes(["object", "string"])}
    X, test = (rows.astype(types).set_axis(range(X.shape[1]), axis="columns") for rows in (X, test))
    return (LGBMRegressor if task == "regression" else LGBMClassifier)(verbose=-1).fit(X, y), test


PEERS = {
    "autogluon-default": partial(autogluon, "medium_quality"),
    "autogluon-best": partial(autogluon, "best_quality"),
    "autogluon-best-v150": partial(autogluon, "best_quality_v150"),
    "flaml": flaml,
    "mljar": mljar,
    "lightgbm": lightgbm,
}

if __name__ == "__main__":
    system, target, task, metric, seconds = sys.argv[1:]
    X = pd.read_csv("train.csv")
    y = X.pop(target)
    model, test = PEERS[system](X, y, pd.read_csv("test.csv"), task, metric, int(seconds))
    if metric in ("rmse", "accuracy"):
        predictions = pd.DataFrame({target: model.predict(test)})
    else:
        predictions = pd.DataFrame(model.predict_proba(test), columns=model.classes_).add_prefix("proba_")
    predictions.to_csv("predictions.csv", index=False)
