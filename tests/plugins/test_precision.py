"""Numbers that lie far from zero for their spread, and categories of very many levels."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from samples import built, fitted, task_for
from workbench_plugins.views.arithmetic import Arithmetic

GENERATOR = np.random.default_rng(0)
X = GENERATOR.normal(size=(300, 2))
Y = X[:, 0] + GENERATOR.normal(0, 0.1, 300)
TABLE = pd.DataFrame(X, columns=["a", "b"])
OF_ARRAYS = "linear tree stump bagging pasting adaboost gradient_boosting svm knn mlp kernel_ridge extra_trees"


@pytest.mark.parametrize("name", [*OF_ARRAYS.split(), "lightgbm", "xgboost"])
def test_a_target_far_from_zero_is_learnt_as_well(name):
    features = X.astype(np.float32) if name in OF_ARRAYS else TABLE  # as a large table's are
    near, far = (r2_score(y, fitted(name, features, y).predict(features)) for y in (Y, Y + 1e12))
    assert far == pytest.approx(near, abs=0.02)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost"])
def test_a_feature_far_from_zero_is_learnt(name):
    pytest.importorskip(name, reason="the catboost extra is not installed")
    table = TABLE.assign(a=(TABLE["a"] + 1.7e9).where(TABLE.index % 50 > 0, 0))
    assert r2_score(Y, fitted(name, table, Y).predict(table)) > 0.9


def test_the_tree_stack_and_differences_see_such_a_feature():
    table, task = TABLE + 1.7e9, task_for(X, Y)
    poor = GENERATOR.normal(0, 0.1, (2, 300, 1))
    assert r2_score(Y, built("combiner", "tree_stack", task, rounds=100).fit(poor, Y, table).predict(poor, table)) > 0.5
    added = Arithmetic(task).fit(table, X[:, 0] - X[:, 1] + 1e12).transform(table)
    assert np.corrcoef(added["(a - b)"], X[:, 0] - X[:, 1])[0, 1] > 0.99


def test_a_search_keeps_its_promise_far_from_zero(search):
    frame = TABLE.assign(y=Y + 1e12)
    run = search(frame[:200], combiners="weights,linear_stack")
    assert [run.summary["expected_score"], run.evaluate(frame[200:])] == pytest.approx([0.1, 0.1], abs=0.03)


def test_the_first_booster_learns_from_thousands_of_rare_levels(search):
    levels = GENERATOR.integers(1500, size=7500)
    frame = pd.DataFrame({"shop": [f"s{one}" for one in levels], "y": GENERATOR.normal(size=1500)[levels]})
    summary = search(frame, learners="lightgbm", trials=1, folds=2).summary
    assert summary["best_member"]["validation_score"] < 0.7 * summary["baseline_score"]
