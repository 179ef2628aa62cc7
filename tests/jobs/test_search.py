import json

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import workbench
from samples import table
from workbench import Learner, Metric
from workbench.jobs.search import run_search
from workbench.workers.start import Runtime, start_workers


def test_regression_comes_near_the_noise_and_promises_that(search):
    run, new = search(table("regression"), combiners=None), table("regression", rows=2000, seed=1)
    error = np.sqrt(np.mean((run.predict(new) - new["outcome"]) ** 2))
    assert 0.38 < error < 0.46
    assert run.summary["expected_score"] == pytest.approx(error, abs=0.06)
    assert list(run.summary["importances"]) == ["size", "colour", "noise"]


def test_labels_come_back_as_they_were_spelt(search):
    run, new = search(table("multiclass"), combiners=None), table("multiclass", seed=1).set_axis(range(5, 245))
    assert (run.predict(new) == new["outcome"]).mean() > 0.8
    assert list(run.predict_proba(new)) == ["high", "low", "middle"]


@pytest.mark.slow
def test_a_class_with_one_row_is_kept_and_named(search):
    data = table("multiclass")
    data.loc[0, "outcome"] = "rare"
    run = search(data, learners="linear,lightgbm,xgboost,mlp,knn", trials=5, combiners="linear_stack,tree_stack")
    assert run.summary["failures"] == {}
    assert "'rare'" in run.summary["warnings"][0]
    assert "rare" in run.predict_proba(data)


def test_a_rows_result_depends_on_no_other_row_or_column_order(search):
    run, new = search(table()), table(seed=1)
    some = new.iloc[[7, 3], ::-1].assign(extra="x")
    pd.testing.assert_frame_equal(run.predict_proba(some), run.predict_proba(new).iloc[[7, 3]])


def test_an_unseen_category_is_missing_with_a_warning(search):
    run = search(table())
    with pytest.warns(UserWarning, match="'colour': 3 of 3 cells count as missing"):
        unseen = run.predict_proba(table().head(3).assign(colour="mauve"))
    pd.testing.assert_frame_equal(unseen, run.predict_proba(table().head(3).assign(colour=None)))


@pytest.mark.parametrize(("metric", "centre"), [("rmse", 4.48), ("mae", 1.0), ("rmsle", 1.68)])
def test_the_metric_decides_what_members_are_fitted_for(search, metric, centre):
    """With nothing to learn from, they give the mean, the median, and the mean of the logarithms."""
    data = table().assign(outcome=np.resize([0.1, 0.5, 1.0, 1.0, 19.8], 240))
    data["outcome"] += np.random.default_rng(0).random(240) / 100
    run = search(data, metric=metric, learners="lightgbm", trials=1)
    assert run.predict(table(seed=1)).median() == pytest.approx(centre, rel=0.25)


def test_members_fitted_on_logarithms_are_mapped_back_without_bias(search):
    data = table(rows=1500)
    data["outcome"] = np.exp(data["size"] / 2 + np.random.default_rng(1).normal(size=1500))
    run = search(data, learners="mlp", trials=1, settings={"mlp": {"power": 0.0, "length": 0.1}})
    assert run.predict(data).mean() == pytest.approx(data["outcome"].mean(), rel=0.05)  # uncorrected, it is 35% low


def test_a_label_metric_gets_a_tuned_threshold(search):
    data = table(rows=900)
    data["outcome"] = (np.random.default_rng(5).random(900) < 0.03 + 0.3 * (data["size"] > 0.5)).astype(int)
    run = search(data, metric="f1")
    assert run.summary["threshold"] < 0.35
    assert run.summary["expected_score"] > 0.3  # at 0.5 it would say "no" to nearly every row
    assert (run.predict(data) == 1).equals((run.predict_proba(data)[1] >= run.summary["threshold"]).rename("outcome"))


@pytest.mark.slow
def test_a_rare_class_changes_the_default_metric(search):
    data = table(rows=400)
    assert search(data.assign(outcome=data["size"] > 1.6)).summary["metric"] == "average_precision"


def test_a_tuned_rule_is_in_the_summary_and_explains_the_labels(search):
    frame = table("multiclass").assign(outcome=lambda rows: rows["outcome"].where(rows.index % 12 > 0, "rare"))
    run = search(frame, metric="balanced_accuracy", learners="linear", trials=1)
    weighted = run.predict_proba(frame) * pd.Series(run.summary["class_weights"])
    assert weighted.idxmax(axis=1).tolist() == run.predict(frame).tolist()
    assert "favours the rarer classes" in run._repr_html_()


@pytest.mark.slow
def test_ranks_get_cut_points(search):
    data = table("regression", rows=300)
    data["outcome"] = pd.qcut(data["outcome"], 5, labels=False) + 1
    run = search(data, metric="quadratic_kappa")
    assert len(json.loads((run.folder / "model/manifest.json").read_text())["rule"]["cuts"]) == 4
    assert run.summary["expected_score"] > 0.9
    assert set(run.predict(data)) == {1, 2, 3, 4, 5}


@pytest.mark.slow
def test_trials_give_the_same_predictions_whatever_the_workers(search):
    options = {"trials": 11, "seed": 3, "learners": "linear,lightgbm,knn", "combiners": "weights,greedy", "folds": 3}
    with start_workers(1) as one:
        alone = run_search(table(), options | {"tracking": False}, Runtime(one))
    assert len(alone.leaderboard) == 11
    pd.testing.assert_frame_equal(
        alone.predict_proba(table()), search(table(), **options).predict_proba(table()), check_exact=True
    )


@pytest.mark.slow
def test_without_a_budget_it_stops_when_nothing_improves(search):
    run = search(table("regression", rows=100), trials=None, learners="linear")
    started = json.loads((run.folder / "events.jsonl").read_text().splitlines()[0])
    assert started["budget"] == 60
    assert len(run.leaderboard) < 60


def test_named_learners_and_combiners_are_binding(search):
    summary = search(table(), learners="knn", combiners="median", trials=3).summary
    assert summary["trained"] == {"knn": 3}
    assert summary["combiners"] == ["median"]


def test_a_holdout_stacks_on_rows_that_the_members_never_saw(search):
    class Counting(DummyRegressor):
        def fit(self, X, y):
            return super().fit(X, np.full(len(y), float(len(y))))

    learner = Learner("counting", lambda trial, task: Counting())
    run = search(table("regression"), learners=[learner], combiners="mean", trials=1, holdout=0.25)
    assert np.load(run.folder / "pool/members/counting-1/predictions.npy").ravel().tolist() == [180] * 60


def test_noise_is_not_promised_as_skill(search):
    generator = np.random.default_rng(0)
    noise = pd.DataFrame(generator.normal(size=(300, 8))).add_prefix("x").assign(y=generator.integers(2, size=300))
    summary = search(noise, metric="roc_auc", trials=16, learners="knn,linear").summary
    assert summary["expected_score"] < summary["validation_score"]
    assert summary["expected_score"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.slow
def test_a_second_search_gets_a_new_folder(search):
    first, second = search(table(), trials=1), search(table(), trials=1)
    assert (first.folder.name, second.folder.name) == ("table-1", "table-2")
    assert workbench.load(first.folder).summary == first.summary


@pytest.mark.crashes
def test_if_blending_fails_the_saved_threshold_is_the_one_that_was_scored(search, monkeypatch):
    monkeypatch.setattr("workbench.steps.composing.best_blend", lambda *_: 1 / 0)
    cost = Metric("cost", lambda y, labels: np.mean(20 * (y > labels) + (y < labels)), greater_is_better=False)
    run = search(table(), metric=cost, learners="linear", trials=1)
    assert "could not be blended" in run.summary["warnings"][0]
    assert run.summary["threshold"] < 0.3
    assert run.evaluate(table()) < 1.3 * run.summary["validation_score"]
