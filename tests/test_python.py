"""The public functions, on frames, as in a notebook."""

import json
import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import BayesianRidge

import workbench
from samples import table
from workbench import UserError, WorkbenchWarning

QUIET = {"tracking": False}


@pytest.fixture(autouse=True)
def shared_workers(executor, monkeypatch):
    """Each call would otherwise start workers of its own, which takes longer than its work."""
    for module in ("workers.start", "jobs.export", "jobs.list_plugins"):
        monkeypatch.setattr(f"workbench.{module}.start_workers", lambda jobs: nullcontext(executor))


@pytest.fixture(scope="module")
def run(search, tmp_path_factory):
    """It cannot see `colour`."""
    return search(table("regression"), drop=["colour"], learners="linear", out=tmp_path_factory.mktemp("run"))


def labelled(frame):
    return frame.set_axis([f"row {number}" for number in range(len(frame))][::-1])


def test_every_public_name_can_be_imported():
    assert [getattr(workbench, name).__class__ for name in workbench.__all__].count(type(workbench)) == 0


def test_compare_says_whether_an_estimator_helps_and_warns_of_one_that_fails():
    broken = workbench.Learner("broken", lambda trial, task: 1 / 0)
    with pytest.warns(WorkbenchWarning, match="broken failed. ZeroDivisionError"):
        found = workbench.compare(table("regression"), "outcome", learners=[BayesianRidge(), broken], trials=1, **QUIET)
    assert list(found["name"]) == ["BayesianRidge", "lightgbm_default", "constant guess"]
    assert found["verdict"][0] == "better"
    assert found["score"][0] == pytest.approx(0.4, abs=0.05)


def test_search_raises_each_warning_once_at_the_callers_line():
    frame = table("regression")
    frame.loc[:9, "outcome"] = np.nan
    broken = workbench.Learner("broken", lambda trial, task: 1 / 0)
    options = {"learners": ["linear", broken], "combiners": ["mean"], "trials": 2, "folds": 2, **QUIET}
    with pytest.warns(WorkbenchWarning) as heard:
        workbench.search(frame, "outcome", **options)
    blank, failed = (str(one.message) for one in heard)
    assert blank.startswith("Left out 10 of 240 rows")
    assert failed.startswith("broken failed. ZeroDivisionError")
    assert {one.filename for one in heard} == {__file__}


def test_a_combiner_that_is_set_aside_is_warned_of_once_and_not_after_a_resume():
    options = {"learners": ["linear"], "trials": 2, "folds": 2, "out": "run", **QUIET}
    broken = workbench.Combiner("broken", lambda trial, task: 1 / 0)
    with pytest.warns(WorkbenchWarning) as heard:
        workbench.search(table(), combiners=["mean", broken], **options)
    assert [str(one.message)[:35] for one in heard] == ["The combiner 'broken' is set aside."]
    with warnings.catch_warnings(action="error", category=WorkbenchWarning):
        workbench.search(table(), combiners=["mean"], resume=True, **options)


def test_blend_takes_a_run_objects_and_predictions_of_ones_own(run):
    train, test = table("regression"), labelled(table("regression", 50, seed=1))

    def guess(rows):
        return 20 + 2 * rows["size"] + 1.5 * (rows["colour"] == "red")

    exported = workbench.export(run)
    assert list(exported["folds"]) == ["row", "fold"]
    ours = exported["folds"].assign(prediction=guess(train)).iloc[::-1]
    metric = workbench.Metric("worst", lambda y, values: np.abs(y - values).max(), needs="values")
    blended = workbench.blend(
        run, add={"mine": (ours, guess(test))}, test=test[["size", "noise"]], metric=metric, **QUIET
    )
    assert blended.summary["metric"] == "worst"
    assert blended.summary["members"][0]["name"] == "mine"
    predicted = blended.predict(test, add={"mine": guess(test).to_numpy()})
    assert predicted.index.equals(test.index)
    assert (predicted - test["outcome"]).std() < 0.5 < (run.predict(test) - test["outcome"]).std()
    np.testing.assert_allclose(pd.read_csv(blended.folder / "submission.csv")["outcome"], predicted)
    with pytest.raises(UserError, match="made elsewhere"):
        blended.predict(test)


def test_refit_learns_a_frame(run):
    new = labelled(table("regression", seed=1).eval("outcome = outcome + 5"))
    refitted = workbench.refit(run, new, **QUIET)
    assert refitted.summary["refit"]["old_score"] == pytest.approx(run.evaluate(new))
    assert (refitted.predict(new) - run.predict(new)).mean() == pytest.approx(5, abs=0.2)


def test_query_gives_a_frames_own_rows(run):
    pool = labelled(table("regression", 100, seed=1).drop(columns="outcome"))
    pool.loc["row 7", "size"] = 15
    chosen = workbench.query(run, pool, 3)
    assert (chosen.index[0], chosen["row"].iloc[0]) == ("row 7", 93)
    pd.testing.assert_frame_equal(chosen[list(pool)], pool.loc[chosen.index])


def test_cluster_keeps_the_index():
    points = labelled(pd.DataFrame({"x": np.tile([0.0, 10, 10], 20) + np.linspace(0, 0.1, 60)}))
    found = workbench.cluster(points, clusters=2, members=2, clusterers=["kmeans"], **QUIET)
    assert found["cluster"].equals((points["x"] < 5).astype(int).rename("cluster"))


def test_write_report_gives_the_page(run):
    page = workbench.write_report(run, slice_by="size")
    assert page == run.folder / "report.html"
    assert 'id="scores_by_column"' in page.read_text("utf-8")


def test_the_plugins_are_listed_as_the_command_lists_them(cli):
    listed = workbench.list_plugins([BayesianRidge()]).dropna(subset="kind")
    assert set(listed["name"]) == {one["name"] for one in json.loads(cli("plugins", "--json").out)["plugins"]} | {
        "BayesianRidge"
    }


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: workbench.blend(), "at least one run"),
        (lambda run: workbench.blend(table()), "Expected a run"),
        (lambda run: workbench.blend(run, add=table()), "`add` takes a dict"),
        (lambda run: workbench.blend(run, add={"short": np.zeros(5)}, **QUIET), "rows do not match"),
        (lambda run: workbench.refit("models:/any/1", table()), "only a model"),
        (lambda run: workbench.query(run, table(), 2.5), "`n` takes a whole number"),
        (lambda run: workbench.cluster(table(), clusters="3"), "`clusters` takes a whole number"),
    ],
)
def test_a_mistake_is_named(run, call, message):
    with pytest.raises(UserError, match=message):
        call(run)


def test_added_predictions_go_by_their_index_and_a_leak_in_them_is_warned_of(run):
    with pytest.warns(UserWarning, match="look in-sample"):
        blended = workbench.blend(run, add={"mine": table("regression")["outcome"] + 0.01}, **QUIET)
    new = labelled(table("regression", 20, seed=1))
    found = blended.predict(new, add={"mine": new["outcome"].sort_values()})
    np.testing.assert_allclose(found, new["outcome"], atol=0.1)
