import pickle
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pandas as pd
import polars
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import workbench
from rare import rare_class
from samples import table
from workbench import WorkbenchClassifier, WorkbenchRegressor

pytestmark = [pytest.mark.xdist_group("estimators"), pytest.mark.slow]

QUICK = {"trials": 1, "learners": ["linear"], "combiners": ["mean"], "folds": 2, "jobs": 1}
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "Repeated rows fall into other folds than one weighted row does.",
}


@parametrize_with_checks(
    [WorkbenchClassifier(**QUICK), WorkbenchRegressor(**QUICK)], expected_failed_checks=lambda _: EXCEPTIONS
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_and_in_cross_validation_and_leaves_no_files(tmp_path):
    frame = table("regression").dropna()
    pipeline = make_pipeline(StandardScaler(), WorkbenchRegressor(**QUICK))
    assert cross_val_score(pipeline, frame[["size", "noise"]].to_numpy(), frame["outcome"], cv=3).min() > 0.7
    assert not list(tmp_path.iterdir())


def test_pandas_and_polars_frames_give_the_same_and_it_survives_a_pickle():
    frame = table("multiclass")
    X, y = frame.drop(columns="outcome"), frame["outcome"]
    ours = WorkbenchClassifier(**QUICK).fit(X, y)
    theirs = WorkbenchClassifier(**QUICK).fit(polars.from_pandas(X), polars.Series(y))
    assert list(ours.classes_) == ["high", "low", "middle"]
    assert ours.score(X, y) > 0.8
    assert ours.feature_importances_.argmax() == 0
    np.testing.assert_allclose(theirs.predict_proba(polars.from_pandas(X)), ours.predict_proba(X))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ours)).predict_proba(X), ours.predict_proba(X))


def test_probabilities_follow_classes_when_the_first_is_the_positive_one():
    frame = table()
    y = np.where(frame.pop("outcome") == "yes", "a rare one", "common")
    model = WorkbenchClassifier(**QUICK).fit(frame, y)
    assert model.summary_["positive"] == model.classes_[0] == "a rare one"
    assert ((model.predict_proba(frame)[:, 0] > 0.5) == (y == "a rare one")).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "is_likeliest"),
    [({}, True), ({"metric": "roc_auc"}, True), ({"metric": "f1"}, False), ({"cost": {"fn": 9, "fp": 1}}, False)],
)
def test_the_classifier_predicts_the_likeliest_class_unless_labels_are_scored(options, is_likeliest):
    X = rare_class(900)
    y = X.pop("y")
    model = WorkbenchClassifier(**QUICK, **options).fit(X, y)
    assert model.summary_["threshold"] < 0.4
    for one in (model, pickle.loads(pickle.dumps(model))):
        assert (one.predict(X) == one.predict_proba(X).argmax(axis=1)).all() == is_likeliest


def test_fit_raises_the_searchs_warnings_at_the_callers_line():
    X = table("regression").assign(constant=1)
    y = X.pop("outcome")
    with pytest.warns(workbench.WorkbenchWarning, match="Left out 'constant'") as heard:
        WorkbenchRegressor(**QUICK).fit(X, y)
    assert {one.filename for one in heard} == {__file__}


def test_with_out_it_leaves_a_run_that_predicts_the_same():
    frame = table("regression")
    X = frame.drop(columns="outcome")
    model = WorkbenchRegressor(**QUICK, out="run").fit(X, frame["outcome"], groups=np.arange(len(X)) // 4)
    assert "on one side" in model.summary_["validation"]
    pd.testing.assert_series_equal(workbench.load("run").predict(X), pd.Series(model.predict(X), name="outcome"))


def test_a_script_with_no_guard_keeps_its_state_and_ends(tmp_path):
    (tmp_path / "script.py").write_text(
        "import logging, os, random, signal\n"
        "import numpy as np, sklearn.base, workbench\n"
        "print('once')\n"
        "X = np.random.default_rng(0).normal(size=(60, 2))\n"
        "def state():\n"
        "    root = logging.getLogger()\n"
        "    generators = random.getstate(), np.random.get_state()[1].tobytes()\n"
        "    return generators, dict(os.environ), root.level, root.handlers[:], signal.getsignal(signal.SIGINT)\n"
        "before = state()\n"
        "workbench.WorkbenchRegressor(trials=2, learners=['linear', 'lightgbm']).fit(X, X.sum(axis=1)).predict(X)\n"
        "assert state() == before\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=240)
    assert (done.returncode, done.stdout, done.stderr) == (0, "once\n", "")


def test_the_package_says_that_it_is_typed():
    assert files("workbench").joinpath("py.typed").is_file()
