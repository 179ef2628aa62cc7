import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_pinball_loss

from samples import table
from workbench import Metric, UserError
from workbench.jobs.blend import run_blend
from workbench.jobs.export import run_export
from workbench.jobs.refit import run_refit
from workbench.jobs.report import run_report

LEVELS, NAMES = [0.1, 0.5, 0.9], ["y_q0.1", "y_q0.5", "y_q0.9"]


def fanning(rows=1500, seed=0):
    """One column moves the middle, and another the spread."""
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame({"level": generator.normal(size=rows), "spread": generator.uniform(0.1, 3, rows)})
    return frame.assign(y=2 * frame["level"] + frame["spread"] * generator.normal(size=rows))


def pinball(y, quantiles):
    return np.mean([mean_pinball_loss(y, quantiles[:, index], alpha=level) for index, level in enumerate(LEVELS)])


@pytest.fixture(scope="module")
def run(search, tmp_path_factory):
    out = tmp_path_factory.mktemp("quantiles") / "run"
    options = {"learners": ["lightgbm", "mlp", Ridge()], "combiners": "weights,linear_stack", "trials": 4}
    return search(fanning(), quantiles="0.9,0.1,0.5", out=out, test=fanning(20, 5).drop(columns="y"), **options)


@pytest.mark.slow
@pytest.mark.xdist_group("quantiles")
class TestAQuantileRun:
    def test_they_never_cross_cover_their_share_and_come_near_the_true_ones(self, run):
        new = fanning(5000, 1)
        found, y = run.predict(new), new["y"].to_numpy()
        true = 2 * new[["level"]].to_numpy() + new[["spread"]].to_numpy() * norm.ppf(LEVELS)
        assert (list(found), run.summary["metric"], run.summary["failures"]) == (NAMES, "pinball", {})
        assert (np.diff(found, axis=1) >= 0).all()
        assert (y[:, None] <= found).mean().tolist() == pytest.approx(LEVELS, abs=0.03)
        assert list(run.summary["quantile_coverage"].values()) == pytest.approx(LEVELS, abs=0.03)
        assert run.evaluate(new) == pytest.approx(pinball(y, found.to_numpy()))
        assert run.evaluate(new) < 1.03 * pinball(y, true)
        assert list(pd.read_csv(run.folder / "submission.csv")) == NAMES

    def test_a_plugin_that_knows_only_means_still_gives_quantiles(self, run):
        new, (name,) = fanning(5000, 1), run.leaderboard.query("learner == 'Ridge'")["name"]
        assert (new[["y"]].to_numpy() <= run.predict(new, member=name)).mean().tolist() == pytest.approx(
            LEVELS, abs=0.03
        )

    def test_they_outlive_blend_refit_and_export(self, run, runtime, executor):
        exported = run_export(run.folder, None, executor)["oof/model"]
        blended = run_blend(
            [run.folder],
            {"mine": (exported, run.predict(fanning(20, 5)))},
            {"tracking": False, "test": fanning(20, 5)},
            runtime,
        )
        refitted = run_refit(run.folder, fanning(600, 2), {"tracking": False}, runtime)
        assert list(exported)[-3:] == list(refitted.predict(fanning(5))) == NAMES
        assert blended.summary["quantiles"] == LEVELS
        with pytest.raises(UserError, match=r"--quantiles 0\.1,0\.5,0\.9, not for single values"):
            run_blend([run.folder], None, {"tracking": False, "metric": "rmse"}, runtime)

    def test_each_group_has_its_own_shares(self, run):
        new = fanning(400, 1).assign(shop=["a", "b"] * 200)
        under = (new["y"] < run.predict(new)["y_q0.9"]).groupby(new["shop"]).mean()
        assert run.evaluate(new, by="shop")["under_q0.9"].tolist() == pytest.approx(under.tolist())

    def test_the_commands_speak_of_them(self, run, cli):
        fanning(400, 1).to_csv("new.csv", index=False)
        assert cli("predict", run.folder, "new.csv").out.startswith(",".join(NAMES))
        covered = json.loads(cli("evaluate", run.folder, "new.csv", "--json").out)["quantile_coverage"]
        assert covered["0.9"] == (fanning(400, 1)["y"] < run.predict("new.csv")["y_q0.9"]).mean()
        assert "any two of those bound an interval" in cli("predict", run.folder, "new.csv", "--interval", 0.9).err

    def test_the_whole_report_is_drawn(self, run, executor):
        page = run_report(run.folder, executor, deep=True).read_text()
        assert "fell under q0.9" in page
        assert "Could not" not in page


@pytest.mark.slow
def test_quantiles_of_few_counts_in_time_order_keep_to_zero_and_resume(search):
    generator = np.random.default_rng(0)
    drawn = pd.DataFrame({"day": np.arange(8000) % 3000, "x": generator.normal(size=8000)})
    drawn["y"] = np.minimum(generator.poisson(np.exp(drawn["x"]) / 2), 6)
    rows, new = drawn[:3000], drawn[3000:]
    search(rows, quantiles=[0.1, 0.9], order_by="day", out="run", combiners="tree_stack,greedy,gating,median")
    run = search(rows, out="run", resume=True, combiners=None)
    assert (run.summary["failures"], run.predict(rows).min().min()) == ({}, 0)
    # Counts tie with their quantile, so even the true one holds 95.5% of them.
    assert 0.87 < (new["y"] <= run.predict(new)["y_q0.9"]).mean() < 0.95


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("regression", {"quantiles": "10,90"}, "levels between 0 and 1"),
        ("regression", {"metric": "pinball"}, "needs --quantiles"),
        ("binary", {"quantiles": 0.9}, "is for values"),
    ],
)
def test_wrong_quantiles_are_refused(search, kind, options, message):
    with pytest.raises(UserError, match=message):
        search(table(kind), **options)


@pytest.mark.parametrize(
    ("alpha", "loss", "advice"),
    [
        (0.9, "squared_error", "--quantiles 0.9"),
        (0.5, "squared_error", "absolute_error"),
        (0.5, "absolute_error", None),
    ],
)
def test_a_custom_metric_that_its_loss_does_not_suit_gets_a_warning(search, alpha, loss, advice):
    def score(y, values):
        return mean_pinball_loss(y, values, alpha=alpha)

    metric, rows = Metric("mine", score, needs="values", greater_is_better=False, loss=loss), fanning(300)
    run = search(rows.assign(y=np.exp(rows["level"] + rows["spread"] / 3)), metric=metric, learners="linear", trials=1)
    found = [one for one in run.summary["warnings"] if "does not suit the loss" in one]
    assert [advice in one for one in found] == [True] * bool(advice)
