"""Every bundled plugin, in ONNX, gives what it gives in Python."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from posed import make_folds
from samples import task_for
from workbench import Metric, Task
from workbench.checks.cases import CASES, LearnerCase
from workbench.data.posing.problem import Problem
from workbench.fitting.learner import Fitter, Recipe, seeded
from workbench.fitting.proposal import build_with, propose_for
from workbench.host.loading import load_records
from workbench.host.sources import installed_sources, is_bundled

ROWS = 400
SOURCES = [one for one in installed_sources() if is_bundled(one)]
RECORDS = {key: record for one in SOURCES if not one.is_optional for key, record in load_records(one).items()}
VIEWS = {name: record for (kind, name), record in RECORDS.items() if kind == "view"}
PARTS = [
    pytest.param(kind, name, task, marks=[pytest.mark.slow] * (getattr(record, "late", False) or task != "binary"))
    for (kind, name), record in RECORDS.items()
    if kind in ("learner", "combiner", "view") and not getattr(record, "needs_text", False)  # no text exports
    for task in sorted(record.tasks)
]


def problem_of(kind, rows=ROWS, loss="squared_error", **task):
    """With what makes an export hard: ties, blanks, rare levels, dates, and numbers far from zero."""
    generator = np.random.default_rng(0)
    size, shop = generator.normal(size=rows), generator.zipf(1.3, rows) % 150
    colour, steps = generator.integers(-1, 6, rows), generator.integers(8, size=rows) / 10
    table = pd.DataFrame(
        {
            "size": np.where(generator.random(rows) < 0.1, np.nan, size.round(1)),
            "colour": pd.Categorical.from_codes(colour, list("abcdef")),
            "steps": steps,
            "when": pd.to_datetime(generator.integers(-(10**9), 2 * 10**9, rows), unit="s").as_unit("us"),
            "shop": pd.Categorical.from_codes(shop, [f"s{number}" for number in range(150)]),
            "clock": 1.7e9 + generator.integers(500, size=rows),
        }
    )
    table.loc[::11, "when"], table.loc[rows - 20 :, "steps"] = pd.NaT, np.nan  # training sees no blank in `steps`
    table.iloc[rows // 2 : rows // 2 + 60] = table.iloc[np.arange(60) % 3].to_numpy()
    signal = size + (colour % 2) + 2 * steps + (shop % 3 == 1) + generator.normal(0, 0.5, rows)
    classes = {"binary": 2, "multiclass": 3, "regression": 0}[kind]
    y = pd.qcut(signal, classes, labels=False) if classes else np.exp(signal / 2)
    metric = Metric("any", np.mean, needs="labels" if classes else "values", loss=loss)
    task = Task(kind=kind, n_rows=rows, n_columns=6, n_classes=classes, metric=metric, seed=0, skew=1.0, **task)
    return Problem(table, y, task, make_folds(y, 4, 0))


def assert_same(case, saved, tolerance=1e-9):
    """Far closer than an export must be: a stack's trees would turn any rounding into a jump."""
    rows = np.arange(len(case.problem.y))
    np.testing.assert_allclose(case.exported(saved, rows), case.apply(saved, rows), rtol=tolerance, atol=tolerance)


def modules_in(pickled):
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(module.partition(".")[0])
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickled)).load()
    return found


def learner_case(name, problem, records=RECORDS, **settings):
    record, train = records["learner", name], np.arange(len(problem.y) - 50)
    settings = propose_for(record, problem.task, 0, 0, fixed=settings).settings
    fitter = Fitter(problem, record, VIEWS, Recipe(name, settings, settings.get("view", record.views[0]), 0))
    return LearnerCase(record, problem, VIEWS, []), fitter.fit(0, train, rounds=30)


@pytest.mark.parametrize(("kind", "name", "task"), PARTS)
def test_a_part_exports_and_is_saved_without_other_libraries_classes(kind, name, task):
    case = CASES[kind](RECORDS[kind, name], problem_of(task), VIEWS, [])
    saved = case.fit(np.arange(ROWS - 50), 0)
    assert_same(case, saved)
    assert modules_in(saved) <= {"workbench_plugins", "numpy", "builtins"}


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "name", "task"), [one.values for one in PARTS if one.values[0] == "learner"])
@pytest.mark.parametrize("turn", [1, 7])
def test_other_settings_export(kind, name, task, turn):
    case = CASES[kind](RECORDS[kind, name], problem_of(task), VIEWS, [])
    assert_same(case, case.fit(np.arange(ROWS - 50), turn))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "mlp", "linear", "knn"])
@pytest.mark.parametrize("loss", ["absolute_error", "poisson"])
def test_other_losses_export(name, loss):
    case, model = learner_case(name, problem_of("regression", loss=loss))
    assert_same(case, model.dumps())


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("lightgbm", {"boosting": "rf", "bagging_fraction": 0.5}),
        ("lightgbm", {"sigmoid": 2.0}),
        ("lightgbm", {"min_gain_to_split": 1e9}),
        ("xgboost", {"max_cat_to_onehot": 1}),
        ("xgboost", {"gamma": 1e9}),
    ],
)
def test_boosters_own_parameters_export(name, parameters):
    case, model = learner_case(name, problem_of("binary"), parameters=parameters)
    assert_same(case, model.dumps())


@pytest.mark.parametrize("seen", [[1], [0, 2]])
def test_a_fold_that_lacks_classes_exports(seen):
    problem = problem_of("multiclass")
    case = LearnerCase(RECORDS["learner", "linear"], problem, VIEWS, [])
    saved = case.fit(np.flatnonzero(np.isin(problem.y, seen)), 0)
    assert case.apply(saved, np.arange(5))[:, seen].sum(axis=1) == pytest.approx(1)
    assert_same(case, saved)


def test_crosses_export():
    problem = problem_of("regression", 1500)
    steps, colours = problem.table["steps"].fillna(0) * 10, problem.table["colour"].cat.codes
    case, model = learner_case("lightgbm", replace(problem, y=(steps + colours).to_numpy() % 2), view="target_encoded")
    assert model.transformer.crosses_.strides_.size
    assert_same(case, model.dumps())


@pytest.mark.slow
@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_a_kernel_with_several_neighbourhoods_exports(task):
    case, model = learner_case("kernel_ridge", problem_of(task, 4000), steps=8, smooth=False)
    assert len(model.estimator.rows_) > 1
    assert_same(case, model.dumps(), 1e-8)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize(
    ("one_hot_max_size", "columns"), [(2, None), (16, None), (2, ["size"]), (2, ["colour", "shop"])]
)
def test_catboost_exports(task, one_hot_max_size, columns):
    pytest.importorskip("catboost", reason="the catboost extra is not installed")
    records = load_records(next(one for one in SOURCES if one.name == "catboost"))
    case, model = learner_case(
        "catboost", problem_of(task).with_columns(columns), records, one_hot_max_size=one_hot_max_size
    )
    assert_same(case, model.dumps())


def fitted(name, X, y, **settings):
    record, task = RECORDS["learner", name], task_for(X, y)
    return seeded(build_with(record.build, propose_for(record, task, 0, 0, fixed=settings).settings, task), 0).fit(X, y)


CLASSIC = [(name, {}) for name in ("linear", "tree", "svm", "adaboost", "gradient_boosting", "naive_bayes")]
CLASSIC += [("bagging", {"base": base, "copies": 10}) for base in ("tree", "linear")]
CLASSIC += [("random_subspace", {"base": "knn", "neighbours": 3, "copies": 10})]
CLASSIC += [(name, {"base": "svm", "C": 1.0}) for name in ("one_vs_one", "one_vs_rest")]
CLASSIC += [("one_vs_one", {"base": "tree", "min_samples_leaf": 5}), ("one_vs_rest", {})]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings", "task"),
    [(*one, task) for one in CLASSIC for task in sorted(RECORDS["learner", one[0]].tasks)],
)
def test_the_saved_arrays_predict_as_scikit_learn_does(name, settings, task):
    generator = np.random.default_rng(0)
    X, new = generator.normal(size=(2, 120, 4))
    signal, classes = X[:, 0] + X[:, 1] ** 2, {"binary": 2, "multiclass": 4}.get(task)
    model = fitted(name, X, pd.qcut(signal, classes, labels=False) if classes else signal + 1e6, **settings)
    saved = pickle.loads(pickle.dumps(model))
    method = "predict" if not classes else "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    assert type(saved).__module__.endswith("_arrays")
    np.testing.assert_allclose(getattr(saved, method)(new), getattr(model, method)(new), atol=1e-6, rtol=0)


def test_with_unusual_settings_it_is_saved_as_it_is():
    X = np.random.default_rng(0).normal(size=(60, 2))
    model = fitted("svm", X, (X[:, 0] > 0).astype(int), kernel="poly")
    assert pickle.loads(pickle.dumps(model)).decision_function(X).tolist() == model.decision_function(X).tolist()


@pytest.mark.parametrize("name", ["knn", "kernel_ridge", "mlp"])
def test_a_row_gets_the_same_answer_in_any_batch(name):
    case, model = learner_case(name, problem_of("regression"))
    rows = np.arange(ROWS)  # so many that neighbours are found by scikit-learn
    alone = [model.predict(case.problem.rows_of([row]))[0] for row in range(5)]
    np.testing.assert_allclose(model.predict(case.problem.rows_of(rows))[:5], alone, rtol=1e-9)
