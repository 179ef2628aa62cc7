"""A library's own parameters work, or are refused before training."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from samples import built, task_for
from workbench import UserError

GENERATOR = np.random.default_rng(0)
X = pd.DataFrame(GENERATOR.normal(size=(900, 3)), columns=["a", "b", "c"])
SIGNAL = (X["a"] + X["b"] * X["c"]).to_numpy()
AMOUNTS = 50 * np.exp(0.4 * SIGNAL + GENERATOR.normal(0, 0.05, 900))
CLASSES = (SIGNAL > 0).astype(int)
GOSS = pytest.mark.xfail(sys.platform == "win32", reason="there, LightGBM 4.7 itself stops learning when GOSS begins")


def fit(name, y, **settings):
    booster = built("learner", name, task_for(X, y), **settings)
    return booster.fit(X[:600], y[:600], X[600:], y[600:])


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *(("lightgbm", {"objective": one}) for one in ("poisson", "tweedie", "gamma", "mape", "huber")),
        *(("xgboost", {"objective": one}) for one in ("count:poisson", "reg:tweedie", "reg:gamma")),
        ("lightgbm", {"metric": "mape"}),
        ("xgboost", {"eval_metric": ["rmse", "mape"]}),
        pytest.param("lightgbm", {"boosting": "goss"}, marks=GOSS),
        pytest.param("lightgbm", {"data_sample_strategy": "goss"}, marks=GOSS),
        ("lightgbm", {"boosting_type": "dart"}),
    ],
    ids=str,
)
def test_they_fit_amounts(name, parameters):
    assert r2_score(AMOUNTS[600:], fit(name, AMOUNTS, parameters=parameters).predict(X[600:])) > 0.6


@pytest.mark.parametrize(("name", "key"), [("lightgbm", "metric"), ("xgboost", "eval_metric")])
def test_a_metric_that_rises_stops_at_its_top(name, key):
    booster = fit(name, CLASSES, parameters={key: "auc"})
    assert booster.rounds_ > 20
    assert roc_auc_score(CLASSES[600:], booster.predict_proba(X[600:])[:, 1]) > 0.97


@pytest.mark.parametrize(("name", "key"), [("lightgbm", "boosting"), ("xgboost", "booster")])
def test_dropout_is_never_cut_short(name, key):
    noise = GENERATOR.normal(size=900)
    assert fit(name, noise, parameters={key: "dart"}, learning_rate=0.5).rounds_ == 40


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("groups", [[["a", "b"], ["c"]], [[0, 1], [2]]])
def test_interaction_constraints_keep_columns_apart(name, groups):
    booster = fit(name, SIGNAL, parameters={"interaction_constraints": groups})
    effects = [booster.predict(X.assign(b=1.0, c=c)) - booster.predict(X.assign(b=-1.0, c=c)) for c in (-1.0, 1.0)]
    np.testing.assert_allclose(*effects, atol=1e-4)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_monotone_holds_under_absolute_error(name):
    y = X["a"].to_numpy() + np.sin(4 * X["a"].to_numpy())
    booster = fit(name, y, parameters={"monotone_constraints": {"a": 1}}, loss="absolute_error")
    line = booster.predict(pd.DataFrame({"a": np.linspace(-2, 2, 200), "b": 0.0, "c": 0.0}))
    assert np.diff(line).min() >= -1e-6
    assert np.ptp(line) > 3


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("lightgbm", {"parameters": {"objective": "poisson"}}, "negative"),
        ("xgboost", {"parameters": {"objective": "reg:gamma"}}, "positive"),
        ("lightgbm", {"parameters": {"objective": "binary"}}, "does not suit"),
        ("lightgbm", {"parameters": {"metric": "None"}}, "no score"),
        ("xgboost", {"parameters": {"booster": "gblinear"}}, "library fails"),
        ("xgboost", {"parameters": {"interaction_constraints": [["aa"]]}}, "'aa', which is no feature"),
        ("lightgbm", {"parameters": {"objective": "quantile", "monotone_constraints": {"a": 1}}}, "cannot keep"),
    ],
    ids=str,
)
def test_what_cannot_work_is_refused_before_training(search, name, settings, cause):
    frame = X.assign(y=np.append(AMOUNTS[1:], -1))
    with pytest.raises(UserError, match=f"The settings for '{name}' do not work.*{cause}"):
        search(frame, learners=name, settings={name: settings})
