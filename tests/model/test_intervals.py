import io

import numpy as np
import pandas as pd
import pytest

from samples import table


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
