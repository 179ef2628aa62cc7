import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import workbench
from posed import make_folds
from samples import table, task_for
from workbench import UserError
from workbench.data.posing.problem import Problem
from workbench.data.posing.splits import INDEPENDENT, RowStructure
from workbench.model.intervals import MOST_SCORES, ConformalIntervals, fit_intervals


def intervals_of(errors, structure=INDEPENDENT, weights=None):
    """Those of a model that always predicts 0."""
    features = pd.DataFrame({"x": np.zeros(len(errors))})
    splits = make_folds(errors, 5, 0, structure)
    problem = Problem(features, errors, task_for(features, errors), splits, structure, weights)
    return fit_intervals(problem, np.zeros((len(problem.scored), 1)))


def normal_share(intervals, coverage):
    """The share of standard normal errors that they cover."""
    zero = np.zeros(1)
    lower, upper = intervals.bounds(zero, intervals.scales(pd.DataFrame({"x": zero}), zero), coverage, False)
    return norm.cdf(upper[0]) - norm.cdf(lower[0])


def counts(rows, seed):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=rows)
    return pd.DataFrame({"x": x, "w": generator.integers(1, 4, rows), "y": generator.poisson(np.exp(0.7 * x - 0.5))})


def test_intervals_cover_what_they_promise_and_widen_with_the_errors(search, cli):
    def rows(count, seed):
        generator = np.random.default_rng(seed)
        x, loudness = generator.normal(size=count), generator.uniform(0.1, 3, count)
        return pd.DataFrame({"x": x, "loudness": loudness, "y": 3 * x + generator.normal(0, loudness)})

    run, new = search(rows(2000, 0), learners="linear", trials=1), rows(4000, 1)
    new.to_csv("new.csv", index=False)
    bounds = pd.read_csv(io.StringIO(cli("predict", run.folder, "new.csv", "--interval", 0.8).out))
    pd.testing.assert_frame_equal(bounds, run.predict_interval(new, 0.8))
    assert new["y"].between(bounds["y_lower"], bounds["y_upper"]).mean() == pytest.approx(0.8, abs=0.035)
    assert run.summary["interval_coverage"]["0.8"] == pytest.approx(0.8, abs=0.03)
    widths = bounds["y_upper"] - bounds["y_lower"]
    assert widths[new["loudness"] > 2.5].mean() > 3 * widths[new["loudness"] < 0.6].mean()


def test_a_date_in_the_year_9999_does_not_cost_the_intervals(search):
    rows = table("regression", rows=120).assign(ends=["2024-05-01", "2025-01-31", "9999-12-31"] * 40)
    assert search(rows, target="outcome", learners="linear", trials=1).predict_interval(rows).notna().all(axis=None)


@pytest.mark.slow
def test_in_time_order_they_allow_for_a_level_that_wanders(search):
    def coverage(seed):
        generator = np.random.default_rng(seed)
        rows = pd.DataFrame({"time": np.arange(2200), "x": generator.normal(size=2200)})
        rows["y"] = rows["x"] + generator.normal(0, 0.3, 2200) + generator.normal(0, 0.04, 2200).cumsum()
        run, later = search(rows[:2000], order_by="time", learners="linear", trials=1, folds=5), rows[2000:]
        bounds = run.predict_interval(later)
        return later["y"].between(bounds["y_lower"], bounds["y_upper"]).mean()

    assert 0.85 < np.mean([coverage(seed) for seed in range(6)]) < 0.995


@pytest.mark.parametrize(
    "options",
    [{"metric": "poisson"}, {"metric": "tweedie", "sample_weight": "w"}, {"metric": "rmsle"}, {"metric": "mae"}],
    ids=str,
)
def test_on_counts_they_reach_zero_and_cover_what_the_summary_says(search, options):
    run, new = search(counts(600, 0), target="y", learners="linear", trials=1, **options), counts(5000, 1)
    bounds = run.predict_interval(new, 0.9)
    covered = new["y"].between(bounds["y_lower"], bounds["y_upper"]).mean()
    assert bounds["y_lower"].min() == 0
    assert 0.88 < covered < 0.96
    assert run.summary["interval_coverage"]["0.9"] == pytest.approx(covered, abs=0.03)


def test_a_model_that_was_stored_with_only_its_scores_reaches_zero_and_refuses_too(search):
    run, new = search(counts(300, 0), target="y", metric="poisson", learners="linear", trials=1), counts(5000, 1)
    path = run.folder / "model/spread.json"
    saved = json.loads(path.read_text())
    path.write_text(json.dumps({"booster": saved["booster"], "scores": saved["scores"]}))
    old = workbench.load(run.folder)
    bounds = old.predict_interval(new, 0.9)
    assert new["y"].between(bounds["y_lower"], bounds["y_upper"]).mean() == pytest.approx(0.9, abs=0.04)
    with pytest.raises(UserError, match=r"needs 1,999 held-out rows.* rest on 300\..* at most 0\.993,"):
        old.predict_interval(new, 0.999)
    assert len(old.predict_interval(new, 0.993)) == len(new)


@pytest.mark.parametrize(("coverage", "rows"), [(0.5, 3), (0.8, 9), (0.9, 19), (0.95, 39), (0.99, 199), (0.999, 1999)])
def test_the_rows_that_a_coverage_needs(coverage, rows):
    assert ConformalIntervals("", [0.0] * rows).supports(coverage)
    assert not ConformalIntervals("", [0.0] * (rows - 1)).supports(coverage)


def test_forty_rows_cover_nine_in_ten_and_the_summary_promises_no_more_than_they_can():
    fits = [intervals_of(np.random.default_rng(seed).normal(size=40)) for seed in range(40)]
    assert np.mean([normal_share(intervals, 0.9) for intervals, _ in fits]) == pytest.approx(0.905, abs=0.015)
    assert list(fits[0][1]) == ["0.5", "0.8", "0.9"]


def test_a_large_table_supports_what_its_rows_do_with_few_scores():
    intervals, _ = intervals_of(np.random.default_rng(0).normal(size=100_000))
    assert len(intervals.scores) <= MOST_SCORES
    for coverage, tolerance in [(0.5, 0.03), (0.9, 0.05), (0.999, 0.3), (0.9999, 0.7)]:
        assert intervals.supports(coverage)
        assert 1 - normal_share(intervals, coverage) == pytest.approx(1 - coverage, rel=tolerance)
    assert not intervals.supports(0.99999)


@pytest.mark.parametrize("kind", ["groups", "times"])
def test_rows_that_err_together_count_as_fewer(kind):
    generator, bundles = np.random.default_rng(0), np.arange(3000) // 50
    structure = RowStructure(**{kind: bundles})
    assert intervals_of(generator.normal(size=3000), structure)[0].supports(0.99)
    alike, _ = intervals_of(generator.normal(size=60)[bundles] + generator.normal(0, 0.1, 3000), structure)
    assert alike.supports(0.9)
    assert not alike.supports(0.99)


def test_rows_with_next_to_no_weight_do_not_count():
    weights = np.resize([1.0, 0.0, 1e-6, 1e-6], 400)
    assert intervals_of(np.random.default_rng(0).normal(size=400), weights=weights)[0].rows == 100
