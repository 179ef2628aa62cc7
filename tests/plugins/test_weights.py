"""Weights reach every fit and every metric."""

import pkgutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from posed import make_folds
from samples import built, needs, task_for
from workbench import Metric
from workbench.api.arguments import wanted
from workbench.fitting.learner import seeded
from workbench.fitting.proposal import build_with
from workbench_plugins import combiners, learners
from workbench_plugins.learners import bagging, pasting
from workbench_plugins.metrics import labels, probabilities, values

ON_FRAMES = {"lightgbm", "xgboost", "catboost", "dart", "ngrams"}
CLASSES_ONLY = {"naive_bayes": 2, "cascade": 2, "ecoc": 3, "one_vs_one": 3, "one_vs_rest": 3}
UNLEARNT = {"mean", "median", "majority_vote"}
METRICS = [metric for module in (labels, probabilities, values) for metric in module.workbench_metrics()]


def modules_of(package):
    return [module.name for module in pkgutil.iter_modules(package.__path__) if not module.name.startswith("_")]


def contradicted(classes, seed=0, rows=400):
    """Half of the rows say the opposite of the others, and hardly count."""
    X = np.random.default_rng(seed).normal(size=(rows, 2))
    is_true = np.arange(rows) % 2 == 0
    signal = np.where(is_true, X[:, 0], -X[:, 0])
    y = np.digitize(signal, [0] if classes == 2 else [-0.5, 0.5]) if classes else 3 * np.tanh(3 * signal)
    return X, y, np.where(is_true, 2, 1e-6)


def learner(name, X, y, **settings):
    if name == "catboost":
        pytest.importorskip("catboost", reason="the catboost extra is not installed")
    return built("learner", name, task_for(X, y), **settings)


def error_under_weights(name, classes, **settings):
    """On new rows: the share of wrong labels, or of the variance left. Ignoring the weights gives about 0.5 and 1."""
    (X, y, weights), (new, truth, _) = contradicted(classes), contradicted(classes, seed=1)
    X, new = [pd.DataFrame(one, columns=["a", "b"]) for one in (X, new)] if name in ON_FRAMES else (X, new)
    model = learner(name, X, y, **settings)
    model.fit(X, y, sample_weight=weights, **wanted(model.fit, rounds=100, cv=make_folds(y, 5, 0)))
    said, truth = model.predict(new[::2]), truth[::2]
    return np.mean(said != truth) if classes else np.mean((said - truth) ** 2) / truth.var()


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        (name, classes)
        for name in modules_of(learners)
        if name != "tabicl"  # it takes no weights
        for classes in ([CLASSES_ONLY[name]] if name in CLASSES_ONLY else [0, 2])
    ],
)
def test_rows_that_hardly_count_do_not_move_a_learner(name, classes):
    is_rough = name in (
        "linear",
        "ngrams",
        "stump",
        "random_subspace",
    )  # a line, a step, or a mean of halves of the columns
    assert error_under_weights(name, classes) < (0.5 if is_rough and not classes else 0.1)


@pytest.mark.parametrize("module", [bagging, pasting], ids=["bagging", "pasting"])
@pytest.mark.parametrize("base", [{"base": "knn", "neighbours": 3}, {"base": "linear", "penalty": 1.0}], ids=str)
@needs("scikit-learn", "1.8")
def test_a_committee_weighs_rows_for_any_base(module, base):
    X, y, weights = contradicted(2)
    model = seeded(build_with(module.build, {"copies": 10, "rows": 0.8, **base}, task_for(X, y)), 0)
    assert model.fit(X, y, weights).score(X[::2], y[::2]) > 0.95


def test_the_median_line_takes_weights():
    X, y, weights = contradicted(0)
    task = replace(task_for(X, y), metric=Metric("mae", np.mean, needs="values", loss="absolute_error"))
    model = built("learner", "linear", task).fit(X, y, weights)
    assert model.predict([[1.0, 0]]) > 2


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "mlp", "gradient_boosting"])
def test_early_stopping_takes_weights(name):
    X, y, weights = contradicted(0)
    X = pd.DataFrame(X) if name in ON_FRAMES else X

    def lowest_loss(**weighing):
        model = learner(name, X, y).fit(X[::2], y[::2], X_val=X, y_val=y, **weighing)
        return min(loss for _, loss in model.curves_["validation"])

    assert lowest_loss(sample_weight_val=weights) < 0.05 * y.var() < 0.9 * y.var() < lowest_loss()


def members_for(kind, rows=300):
    """Two members, of which one is right about the even rows and the other about the odd rows."""
    generator = np.random.default_rng(0)
    truth, noise = generator.normal(size=(2, rows))
    is_even = np.arange(rows) % 2 == 0
    guesses = np.stack([np.where(is_even, truth, -truth), np.where(is_even, -truth, truth)]) + 0.3 * noise
    if kind == "regression":
        return guesses[..., None], truth
    return np.stack([expit(-4 * guesses), expit(4 * guesses)], axis=2), (truth > 0).astype(int)


def combined(name, predictions, y, weights, new):
    combiner = built("combiner", name, task_for(predictions[0], y))
    X, X_new = ((pd.DataFrame if name == "tree_stack" else np.array)(np.zeros((len(one), 1))) for one in (y, new[0]))
    combiner.fit(predictions, y, sample_weight=weights, **wanted(combiner.fit, X=X, cv=make_folds(y, 5, 0)))
    return combiner.predict(new, **wanted(combiner.predict, X=X_new))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, "binary") for name in modules_of(combiners) if name not in UNLEARNT | {"rank_mean"}),
        *((name, "regression") for name in ("weights", "greedy", "linear_stack", "tree_stack", "gating")),
    ],
)
@pytest.mark.parametrize("counted", [0, 1])
def test_a_combiner_follows_the_member_that_is_right_where_it_counts(name, kind, counted):
    predictions, y = members_for(kind)
    said = combined(name, predictions, y, np.where(np.arange(len(y)) % 2 == counted, 2, 1e-6), predictions)
    if kind == "regression":
        assert np.mean((said - predictions[counted]) ** 2) < 0.1
    else:
        assert np.mean(said.argmax(axis=1) == predictions[counted].argmax(axis=1)) > 0.9


@pytest.mark.parametrize("name", [name for name in modules_of(combiners) if name not in ("gating", "tree_stack")])
def test_whole_weights_are_repeated_rows_to_a_combiner(name):
    (predictions, y), counts = members_for("binary"), np.tile([4, 1, 3, 2], 75)
    rows = np.repeat(np.arange(len(y)), counts)
    repeated = combined(name, predictions[:, rows], y[rows], None, predictions)
    # The stack's penalty fades with the number of rows.
    tolerance = 0.1 if name == "linear_stack" else 1e-6
    assert combined(name, predictions, y, counts.astype(float), predictions) == pytest.approx(repeated, abs=tolerance)


@pytest.mark.parametrize(
    ("metric", "classes"),
    [(one, count) for one in METRICS for count in ([2] if one.needs == "values" or one.name == "f1" else [2, 4])],
    ids=lambda value: getattr(value, "name", value),
)
def test_whole_weights_are_repeated_rows_to_a_metric(metric, classes):
    generator = np.random.default_rng(0)
    y, counts = generator.integers(classes, size=60), generator.integers(1, 6, size=60)
    shares = generator.integers(1, 4, size=(60, classes)) + np.eye(classes)[y]  # with ties
    shares /= shares.sum(axis=1, keepdims=True)
    said = {"labels": shares.argmax(axis=1), "values": shares[:, 1], "probabilities": shares}[metric.needs]
    said = said[:, 1] if said.shape[1:] == (2,) else said
    y = y + (metric.needs == "values")  # mape cannot score a zero
    repeated = metric.score(np.repeat(y, counts), np.repeat(said, counts, axis=0))
    assert repeated != pytest.approx(metric.score(y, said))
    for scale in (1, 1e-4):
        assert metric.score(y, said, sample_weight=scale * counts) == pytest.approx(repeated)
