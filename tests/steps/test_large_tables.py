"""How the plan adapts to a large table, and what bounds the pool."""

import time
from dataclasses import replace

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

import workbench
from samples import table, task_for
from workbench.cli.screen import show_run
from workbench.grow import state
from workbench.jobs.refit import run_refit
from workbench.options.search import Options
from workbench.steps.validation import plan_for
from workbench.store.pool import Pool
from workbench.store.record import Plan


@pytest.mark.parametrize(
    ("rows", "columns", "classes", "given", "plan"),
    [
        (50_000, 20, 2, {}, (5, None)),
        (10_000, 20, 2, {"time": 30}, (5, None)),
        (10_000, 20, 2, {"time": 15}, (None, 0.2)),
        (1500, 20, 2, {"time": 60}, (10, None)),
        (1500, 20, 2, {}, (5, None)),
        (1000, 20, 2, {"time": 30}, (5, None)),
        (8000, 20, 2, {"time": 60}, (5, None)),
        (8000, 20, 2, {"time": 300}, (10, None)),
        (4000, 60, 2, {"time": 5}, (5, None)),
        (50_000, 100, 2, {}, (None, 0.2)),
        (50_000, 100, 2, {"time": 300}, (5, None)),
        (30_000, 20, 100, {}, (None, 0.2)),
        (500, 10_000, 2, {}, (5, None)),
        (200_000, 50, 2, {}, (None, 0.1)),
        (1_000_000, 50, 2, {"time": 300}, (None, 0.04)),
        (1_000_000, 50, 2, {"folds": 3}, (3, None)),
    ],
)
def test_the_splits_follow_the_time_that_there_is_for_the_table(rows, columns, classes, given, plan):
    task = replace(task_for(np.eye(classes), np.arange(classes)), n_rows=rows, n_columns=columns)
    assert plan_for(Options(**given), task) == Plan(*plan)


@pytest.mark.parametrize(
    ("rows", "options", "is_warned"), [(6000, {"time": 3}, True), (600, {"time": 3}, False), (6000, {}, False)]
)
def test_folds_that_the_time_is_short_for_get_a_warning(search, rows, options, is_warned):
    run = search(table("regression", rows), learners="linear", folds=3, trials=1, **options)
    assert ("Leave it out, or raise --time" in (run.folder / "events.jsonl").read_text()) == is_warned


def rows_trained_on(run):
    return {member["name"]: member["rows"] for member in Pool(run.folder).members()}


@pytest.mark.slow
def test_a_learner_starts_on_a_sample_and_then_gets_all_the_rows(search):
    run = search(table("regression", 120_000), learners="linear", holdout=0.1, trials=2)
    assert rows_trained_on(run) == {"linear-1": 25_000, "linear-2": 108_000}
    assert run.evaluate(table("regression", 2000, seed=1)) == pytest.approx(0.4, abs=0.02)


@pytest.mark.slow
def test_a_refit_on_more_rows_gives_a_sampled_member_the_same_share_of_them(search, runtime):
    old = search(table("regression", 120_000), learners="linear", holdout=0.1, trials=1)
    table("regression", 240_000, seed=1).to_parquet("new.parquet")
    new = run_refit(old.folder, "new.parquet", {"tracking": False}, runtime)
    assert rows_trained_on(new) == {"linear-1": 50_000}


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["LARGEST_POOL", "MOST_PREDICTIONS"])
def test_a_full_pool_frees_members_that_have_no_weight(search, monkeypatch, limit):
    monkeypatch.setattr(state, limit, 0)
    run = search(table("regression"), trials=20)
    pool = Pool(run.folder)
    freed = [name for name in run.leaderboard["name"] if not pool.fold_model_files(name)]
    assert len(run.leaderboard) == 20
    assert freed
    assert all(pool.array(name) is None for name in freed)
    assert run.evaluate(table("regression", seed=1)) < 0.5
    with pytest.raises(workbench.UserError, match="evicted"):
        run.predict(table("regression"), member=freed[0])


@pytest.mark.slow
def test_the_screen_says_how_the_plan_adapted(cli):
    table("regression", 120_000).to_parquet("large.parquet")
    flags = ["--time", 100, "--trials", 1, "--learners", "linear", "--combiners", "mean", "--no-tracking"]
    done = cli("search", "large.parquet", *flags)
    assert "a holdout of 10% of random rows, because folds would be too slow for the search's budget" in done.err
    assert "on 25,000 rows" in done.err


@pytest.mark.slow
def test_a_first_member_that_outlasts_the_budget_is_kept_with_a_warning(search):
    class Slow(DummyRegressor):
        def fit(self, X, y):
            time.sleep(1)
            return super().fit(X, y)

    run = search(table("regression"), learners=[workbench.Learner("slow", lambda trial, task: Slow())], time=2)
    assert run.summary["trained"] == {"slow": 1}
    assert any("raise --time or use --holdout" in message for message in run.summary["warnings"])


@pytest.mark.slow
def test_importances_from_few_of_many_rows_are_called_rough(search, capsys):
    run = search(table())
    show_run(run.folder, run.summary)
    assert "rough" not in capsys.readouterr().out
    show_run(run.folder, run.summary | {"rows": 250_000, "importance_rows": 32})
    assert "rough, from only 32 rows" in capsys.readouterr().out
