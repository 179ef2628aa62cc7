"""Each method, on a problem that is built for it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from posed import make_folds
from samples import built, fitted, task_for
from workbench import UserError, row_losses
from workbench.data.posing.splits import RowStructure
from workbench_plugins.learners import xgboost
from workbench_plugins.learners._grove import grove_of, leaf_values
from workbench_plugins.learners._kernel import TEST, TRAIN, Kernel, distances
from workbench_plugins.learners._ties import are_tied, roles_in
from workbench_plugins.learners.cascade import Stage, _divided


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def friedman(seed):
    X, y = make_friedman1(500, 6, noise=1, random_state=seed)
    return (X - 0.5) * 12**0.5, y


def blobs(seed, classes=8):
    y = np.arange(50 * classes) % classes
    return 1.5 * normal(classes, 6, seed=99)[y] + normal(len(y), 6, seed), y


def two_regimes(seed):
    X = normal(500, 3, seed)
    return X, np.where(X[:, 0] > 0.4, 3 * X[:, 1], -3 * X[:, 1] + X[:, 2]) + 0.1 * normal(500, 1, seed + 9)[:, 0]


def learner(name, X, y, **settings):
    if name == "catboost":
        pytest.importorskip("catboost", reason="the catboost extra is not installed")
    return built("learner", name, task_for(X, y), **settings)


def squared_error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


def test_a_stump_makes_the_one_best_cut():
    stump = fitted("stump", np.arange(6.0)[:, None], np.array([1.0, 2, 3, 11, 12, 13]))
    assert stump.predict([[2.4], [2.6]]).tolist() == [2, 12]


def test_a_tree_learns_what_a_stump_cannot():
    X = normal(400, 2)
    y = ((X[:, 0] > 0) & (X[:, 1] > 0)).astype(int)
    assert fitted("stump", X, y).score(X, y) < 0.8 < 0.99 < fitted("tree", X, y).score(X, y)


@pytest.mark.parametrize(
    "name",
    [
        "bagging",
        "pasting",
        "adaboost",
        "gradient_boosting",
        "random_forest",
        "extra_trees",
        "knn",
        "mlp",
    ],
)
def test_it_beats_a_single_tree(name):
    tree = DecisionTreeRegressor(random_state=0).fit(*friedman(0))
    assert squared_error(fitted(name, *friedman(0)), *friedman(1)) < 0.8 * squared_error(tree, *friedman(1))


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "dart", "catboost"])
def test_a_booster_beats_a_single_tree(name):
    (X, y), (new, truth) = friedman(0), friedman(1)
    error = squared_error(learner(name, X, y).fit(pd.DataFrame(X), y), pd.DataFrame(new), truth)
    assert error < 0.5 * squared_error(DecisionTreeRegressor(random_state=0).fit(X, y), new, truth)


def test_random_subspaces_beat_their_tree_when_many_columns_carry_the_signal():
    wide, new = ((normal(300, 12, seed) + np.arange(300)[:, None] / 100, np.arange(300) / 100) for seed in (0, 1))
    tree = DecisionTreeRegressor(random_state=0).fit(*wide)
    assert squared_error(fitted("random_subspace", *wide), *new) < 0.6 * squared_error(tree, *new)


def test_bagging_repeats_rows_and_pasting_does_not():
    bagged, pasted = (fitted(name, *friedman(0), rows=0.5).estimators_samples_[0] for name in ("bagging", "pasting"))
    assert len(set(bagged)) < len(bagged) == 250 == len(set(pasted))


def test_boosted_stumps_learn_a_slanted_boundary():
    X, new = normal(500, 3), normal(500, 3, seed=1)
    y, truth = ((rows.sum(axis=1) > 0).astype(int) for rows in (X, new))
    assert fitted("stump", X, y).score(new, truth) < 0.75 < 0.88 < fitted("adaboost", X, y).score(new, truth)


def test_gradient_boosting_stops_early_on_noise():
    X, y = normal(400, 3), normal(400, 1, seed=1)[:, 0]
    assert learner("gradient_boosting", X, y).fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:]).n_estimators_ < 50


def test_an_svm_separates_a_ring():
    X, new = normal(400, 2), normal(400, 2, seed=1)
    y, truth = (((rows**2).sum(axis=1) > 1.4).astype(int) for rows in (X, new))
    assert LogisticRegression().fit(X, y).score(new, truth) < 0.7 < 0.95 < fitted("svm", X, y).score(new, truth)


def test_naive_bayes_gives_the_posterior():
    # Means of 0 and 2, and variances of 1: at 0, the log odds are -2.
    model = fitted("naive_bayes", np.array([[-1.0], [1], [1], [3]]), np.array([0, 0, 1, 1]), smoothing=1e-6)
    assert model.predict_proba([[0.0]])[0, 1] == pytest.approx(1 / (1 + np.e**2), rel=1e-4)


def test_one_vs_rest_normalises_a_model_for_each_class():
    X, y = blobs(0, classes=3)
    alone = np.column_stack([LogisticRegression().fit(X, y == label).predict_proba(X)[:, 1] for label in range(3)])
    assert fitted("one_vs_rest", X, y).predict_proba(X) == pytest.approx(alone / alone.sum(axis=1, keepdims=True))


def test_one_vs_one_finds_the_middle_classes_that_one_vs_rest_masks():
    y = np.repeat(np.arange(5), [50, 50, 300, 50, 50])
    X = y[:, None] + 0.1 * normal(500, 1)
    assert fitted("one_vs_rest", X, y).score(X, y) < 0.95 < 0.99 < fitted("one_vs_one", X, y).score(X, y)


def test_output_codes_correct_their_trees_errors():
    new, truth = blobs(1)
    coded = np.mean(fitted("ecoc", *blobs(0)).decision_function(new).argmax(axis=1) != truth)
    assert coded < 0.8 * (1 - DecisionTreeClassifier(random_state=0).fit(*blobs(0)).score(new, truth))


def test_experts_find_two_regimes():
    experts, line = fitted("em_experts", *two_regimes(0)), Ridge().fit(*two_regimes(0))
    assert squared_error(experts, *two_regimes(1)) < 0.1 * squared_error(line, *two_regimes(1))


def test_experts_find_two_regimes_of_classes():
    (X, y), (new, truth) = ((X, (y > 0).astype(int)) for X, y in map(two_regimes, (0, 1)))
    assert (
        np.mean(fitted("em_experts", X, y).predict(new) == truth)
        > 0.9
        > LogisticRegression().fit(X, y).score(new, truth)
    )


@pytest.fixture(scope="module")
def cascade():
    def rare(seed):
        X, y = normal(6000, 6, seed), (np.arange(6000) % 12 == 0).astype(int)
        return X + 1.6 * y[:, None], y

    X, y = rare(0)
    return learner("cascade", X, y, hit_rate=0.98, stages=3).fit(X, y, make_folds(y, 5, 0)), *rare(1)


def test_a_cascade_keeps_its_rates_on_new_rows(cascade):
    model, X, y = cascade
    stages = pd.DataFrame(model.findings(X, y))
    assert stages["h^n"].tolist() == pytest.approx([0.98, 0.9604, 0.941192])
    assert stages["f^n"].tolist() == [0.5, 0.25, 0.125]
    assert stages["stumps"].diff().min() > 0
    assert (stages["hit rate so far"] > stages["h^n"] - 0.03).all()
    assert (stages["false alarms so far"] < stages["f^n"] + 0.03).all()
    assert model.predict(X)[y == 0].mean() == pytest.approx(stages["false alarms so far"].iloc[-1])


def test_rejected_rows_skip_the_later_stages(cascade, monkeypatch):
    (model, X, _), seen, margins = cascade, [], Stage.margins
    monkeypatch.setattr(Stage, "margins", lambda stage, rows: seen.append(len(rows)) or margins(stage, rows))
    model.decision_function(X)
    assert len(X) == seen[0] > 1.5 * seen[1] > 2 * seen[2]


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_booster_that_starts_past_its_deadline_still_learns(name, monkeypatch):
    monkeypatch.setattr("workbench_plugins.learners._boosting.GRACE_SECONDS", 60)
    X = pd.DataFrame(normal(500, 3)).add_prefix("x")
    y = X["x0"].to_numpy(float)
    model = built("learner", name, task_for(X, y)).fit(X, y, rounds=250, deadline=0)
    assert model.rounds_ >= 250 and squared_error(model, X, y) < 0.1 * y.var()


@pytest.mark.parametrize("rows", [400, 5000], ids=["exact", "in neighbourhoods"])
@pytest.mark.parametrize("criterion", ["likelihood", "leave_one_out"])
def test_the_kernel_finds_the_columns_that_matter(rows, criterion):
    X, new = normal(rows, 8), normal(500, 8, seed=1)
    y, truth = (np.sin(2 * some[:, 0]) * np.cos(1.5 * some[:, 1]) for some in (X, new))
    model = fitted("kernel_ridge", X, y, criterion=criterion, rotation=0.0)
    assert model.kernel_.scales[:2].min() > 3 * model.kernel_.scales[2:].max()
    assert squared_error(model, new, truth) < 0.05 * truth.var()


def test_the_cascade_sets_thresholds_on_other_groups_and_later_rows():
    y, groups, times = np.arange(300) % 2, np.arange(300) // 10, np.random.default_rng(0).permutation(300)
    fitting, setting = _divided(y == 1, make_folds(y, 5, 0, RowStructure(groups)))
    assert not set(groups[fitting]) & set(groups[setting])
    fitting, setting = _divided(y == 1, make_folds(y, 5, 0, RowStructure(times=times), 1 / 6))
    assert times[fitting].max() < times[setting].min()


def grouped(seed, groups=60, size=10):
    """The first column has an effect. The others only tell the group, which has an effect of its own."""
    group = np.arange(groups * size) // size
    X = np.column_stack([normal(len(group), 1, seed), normal(groups, 3, seed + 1)[group]])
    return X, np.sin(X[:, 0]) + normal(groups, 1, seed + 2)[group, 0], group


def test_the_kernel_does_not_learn_to_recognise_groups():
    (X, y, groups), (new, truth, _) = grouped(0), grouped(10, groups=600, size=1)
    by_row, by_group = (
        squared_error(learner("kernel_ridge", X, y).fit(X, y, cv), new, truth)
        for cv in (make_folds(y, 5, 0), make_folds(y, 5, 0, RowStructure(groups)))
    )
    assert by_group < 0.9 * by_row


def test_only_groups_and_time_count_as_ties():
    X, y, groups = grouped(0)
    order = np.random.default_rng(0).permutation(len(y))
    kinds = [RowStructure(), RowStructure(groups), RowStructure(times=np.arange(len(y)))]
    found = [are_tied(X[order], roles_in(make_folds(y, 5, 0, ties), len(y))[:, order]) for ties in kinds]
    assert found == [False, True, True]


def test_the_kernels_slope_on_splits_is_that_of_their_error():
    X, y = normal(40, 2).astype(np.float32), normal(40, 1, seed=1).astype(np.float32)
    y, roles = y - y.mean(), np.repeat([TRAIN, TEST], [30, 10])[None]

    def log_error(scales):
        kernel = Kernel(True, scales, None)
        gram = kernel.at(distances(X * scales, X * scales))
        fit = gram[30:, :30] @ np.linalg.solve(gram[:30, :30] + kernel.noise * np.eye(30), y[:30])
        return np.log(((fit - y[30:]) ** 2).sum())

    expected = [(log_error(np.exp(step)) - log_error(np.exp(-step))) / 2e-4 for step in 1e-4 * np.eye(2)]
    assert Kernel(True, np.ones(2, np.float32), None)._slopes(X, y, roles)[0] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "mlp", "gradient_boosting"])
@pytest.mark.parametrize("loss", ["squared_error", "log_loss"])
def test_curves_hold_the_loss_by_round(name, loss):
    (X, y), (new, truth) = friedman(0), friedman(1)
    if loss == "log_loss":
        y, truth = (y > 14).astype(int), (truth > 14).astype(int)
    if name not in ("mlp", "gradient_boosting"):
        X, new = pd.DataFrame(X), pd.DataFrame(new)
    model = learner(name, X, y).fit(X, y, X_val=new, y_val=truth)
    for curve in model.curves_.values():
        rounds, losses = np.array(curve).T
        assert 5 < len(curve) <= 50
        assert (np.diff(rounds) > 0).all()
        assert losses.min() < 0.9 * losses[0]
    assert ("training" in model.curves_) == (name != "mlp")
    said = model.predict_proba(new) if loss == "log_loss" else model.predict(new)[:, None]
    losses = [loss for _, loss in model.curves_["validation"]]
    kept = losses[-1] if name == "gradient_boosting" else min(losses)
    assert kept == pytest.approx(row_losses(loss, truth, said).mean(), rel=1e-3)


@pytest.mark.parametrize(
    ("name", "parameter", "message"),
    [
        ("lightgbm", "max_dept", "Did you mean 'max_depth'"),
        ("xgboost", "gama", "Did you mean 'gamma'"),
        ("xgboost", "num_leaves", "XGBoost does not have"),
        ("lightgbm", "n_estimators", "cannot set 'n_estimators'"),
        ("xgboost", "eta", "put `learning_rate` beside"),
    ],
)
def test_a_parameter_that_would_be_ignored_is_refused(name, parameter, message):
    X, y = friedman(0)
    with pytest.raises(UserError, match=message):
        fitted(name, pd.DataFrame(X), y, parameters={parameter: 1})


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_parameter_under_an_alias_beats_the_searched_value(name):
    X, y = friedman(0)
    assert fitted(name, pd.DataFrame(X), y, parameters={"reg_lambda": 1e9}).predict(pd.DataFrame(X)).std() < 0.01


def test_xgboost_bins_a_large_table_from_a_sample(monkeypatch):
    monkeypatch.setattr(xgboost, "LARGE_CELLS", 0)
    monkeypatch.setattr(xgboost, "BINNING_ROWS", 20)
    codes = np.arange(600) % 60
    X, y = pd.DataFrame({"level": pd.Categorical(codes), "blank": np.nan}), (codes % 3 == 2).astype(int)
    model = learner("xgboost", X, y, max_cat_to_onehot=4).fit(X, y, X_val=X, y_val=y, rounds=50)
    assert (model.predict(X) == y).all()


def test_many_rows_are_predicted_in_chunks_as_few_are():
    X, y = friedman(0)
    model, many = fitted("lightgbm", pd.DataFrame(X), y, num_leaves=3), pd.DataFrame(np.tile(X, (41, 1)))
    assert (model.predict(many).reshape(41, -1) == model.predict(pd.DataFrame(X))).all()


def test_flattened_trees_predict_as_scikit_learns_do():
    forest, (new, _) = ExtraTreesRegressor(5, random_state=0).fit(*friedman(0)), friedman(1)
    grove = grove_of([one.tree_ for one in forest], [one.tree_.value[:, 0] for one in forest])
    assert leaf_values(grove, new).mean(axis=0)[:, 0] == pytest.approx(forest.predict(new), rel=1e-5)
