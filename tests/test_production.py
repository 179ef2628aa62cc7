"""Refitting, light models, intervals, single members, and predicting in pieces."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import workbench
from samples import ROOT, table
from workbench.data.drift import drifted
from workbench.workflows import predict
from workbench.workflows.refit import refit

pytestmark = pytest.mark.slow


def test_a_refit_keeps_the_members_and_learns_the_new_rows(search, cli):
    old = search(table("regression"), trials=4, combiners="mean", out="old")
    new = table("regression", 300, seed=1)
    new = new.assign(outcome=new["outcome"] + 5, noise=new["noise"] + 2, extra=np.arange(300) % 7)
    pd.concat([table("regression"), new]).iloc[200:, ::-1].to_csv("new.csv", index=False)
    done = cli("refit", "old", "new.csv", "--out", "new", "--no-tracking")
    assert done.code == 0, done.err
    run = workbench.load("new")
    before, after = (one.leaderboard.query("weight > 0").set_index("name")["settings"].to_dict() for one in (old, run))
    assert before == after
    assert run.summary["importances"].keys() == old.summary["importances"].keys()
    found = run.summary["refit"]
    assert found["rows"] == 300  # the other 40 were the old model's training rows
    assert found["old_score"] == pytest.approx(old.evaluate(new))
    assert found["new_score"] < 1.5 < 4.5 < found["old_score"]
    assert {one["column"] for one in found["drift"]} == {"noise", "outcome"}
    assert "the old model scores" in done.out


def test_a_refit_takes_a_run_in_the_first_format_and_refuses_a_third_class(executor):
    shutil.copytree(ROOT / "tests/fixtures/format_1", "old")
    table(seed=5).to_csv("new.csv", index=False)
    run = refit(workbench.load("old/run").folder, "new.csv", {"tracking": False}, executor, 0.0)
    assert run.summary["combiners"] == ["linear_stack"]
    assert run.summary["refit"]["old_score"] > 0.8
    grown = table(seed=5).assign(outcome=lambda rows: rows["outcome"].where(rows["size"] < 1.2, "very"))
    grown.to_csv("new.csv", index=False)
    with pytest.raises(workbench.UserError, match="two classes"):
        refit(run.folder, "new.csv", {"tracking": False}, executor, 0.0)


def test_a_refit_keeps_the_roles_and_types_of_columns(search, executor):
    def write(seed):
        days = pd.date_range("2024-01-01", periods=240) + pd.Timedelta(days=240 * seed)
        frame = table(seed=seed).assign(day=days, due=days.strftime("%d%m%Y"), zip=np.arange(240) % 5)
        frame.to_csv("data.csv", index=False)
        return "data.csv"

    options = {"order_by": "day", "drop": ["day"], "types": {"due": "%d%m%Y", "zip": "category"}}
    old = search(write(0), target="outcome", learners="linear", trials=1, **options)
    new = refit(old.folder, write(1), {"tracking": False}, executor, 0.0)
    assert new._model.schema == old._model.schema
    assert new.summary["validation"] == old.summary["validation"]


def test_drift_is_found_in_every_kind_of_column_and_not_in_like_rows():
    def rows(seed, shift):
        generator = np.random.default_rng(seed)
        return pd.DataFrame(
            {
                "flag": (generator.random(2000) < 0.03 + shift) * 1.0,
                "blanks": np.where(generator.random(2000) < shift, np.nan, 1.0),
                "level": pd.Categorical(np.where(generator.random(2000) < shift, "new", "old")),
                "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(generator.random(2000) + shift, "D"),
                "steady": generator.normal(size=2000),
            }
        )

    assert drifted(rows(0, 0), rows(1, 0)) == []
    distances = {one["column"]: one["distance"] for one in drifted(rows(0, 0), rows(1, 0.3))}
    assert distances == pytest.approx(dict.fromkeys(["flag", "blanks", "level", "day"], 0.3), abs=0.04)


@pytest.mark.parametrize("most", [1, 2])
def test_max_members_limits_the_model_and_the_summary_gives_the_cost(search, most):
    run = search(table("regression"), trials=6, learners="knn,lightgbm,extra_trees", combiners=None, max_members=most)
    manifest = json.loads((run.folder / "model/manifest.json").read_text())
    assert len(manifest["members"]) == len(run.summary["members"]) <= most
    assert run.summary["light"]["unlimited_score"] <= run.summary["light"]["score"] + 1e-6


def test_a_limit_on_prediction_time_shuts_out_a_slow_member(search, plugin):
    slow = plugin("""
        import time
        from sklearn.linear_model import Ridge

        class Slow(Ridge):
            def predict(self, X):
                time.sleep(3 * (len(X) == 1000))
                return super().predict(X)

        @hookimpl
        def workbench_learners():
            return [Learner("slow", lambda trial, task: Slow())]
    """)
    summary = search(table("regression"), learners="slow,knn", plugins=[slow], max_predict_ms=8000).summary
    assert summary["best_member"]["learner"] == "slow"
    assert [one["learner"] for one in summary["members"]] == ["knn"]
    assert summary["light"]["score"] > summary["light"]["unlimited_score"]


def test_every_member_of_the_model_has_weight(search):
    summary = search(table(), trials=6, learners="linear,lightgbm,stump", combiners="median,linear_stack").summary
    assert min(one["weight"] for one in summary["members"]) > 0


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


def test_any_member_predicts_alone(search, cli):
    run = search(table("regression"), combiners="mean")
    alone = [run.predict(table(), member=name) for name in ("linear-1", "lightgbm-2")]
    np.testing.assert_allclose(np.mean(alone, axis=0), run.predict(table()), rtol=1e-6)
    table().to_csv("new.csv", index=False)
    assert "Did you mean 'linear-1'" in cli("predict", run.folder, "new.csv", "--member", "linear1").err


def test_a_file_in_pieces_gives_what_it_gives_whole(search, cli, monkeypatch):
    run = search(table(), learners="linear", trials=1)
    new = table(rows=150_000, seed=1).assign(key=lambda rows: rows.index, padding="x" * 30)
    new.loc[[5, 149_000], "colour"] = "mauve"
    new.to_csv("new.csv", index=False)
    monkeypatch.setattr(predict, "PIECE_CELLS", 1000)
    done = cli("predict", run.folder, "new.csv", "--proba", "--id", "key")
    answers = pd.read_csv(io.StringIO(done.out))
    assert answers["key"].equals(new["key"])
    with pytest.warns(UserWarning, match="2 of 150,000"):
        np.testing.assert_allclose(answers["proba_yes"], run.predict_proba(new)["yes"])
    assert done.err.count("2 of 150,000") == 1


def test_fractions_in_place_of_percentages_get_a_warning(search):
    frame = table().assign(share=np.arange(240) % 90)
    run = search(frame.assign(share=frame["share"].astype(str) + "%"), target="outcome", learners="linear", trials=1)
    with pytest.warns(UserWarning, match="'share' held percentages"):
        run.predict(frame.assign(share=frame["share"] / 100))


def test_a_failed_prediction_leaves_the_earlier_output(search, cli, tmp_path):
    run = search(table())
    (tmp_path / "out.csv").write_text("earlier")
    table().drop(columns=["size", "noise"]).to_csv("new.csv", index=False)
    done = cli("predict", run.folder, "new.csv", "-o", "out.csv")
    assert "'size', 'noise'" in done.err
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_a_library_that_cannot_load_the_model_is_named(search, cli):
    folder = search(table()).folder / "model"
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["libraries"]["scikit-learn"] = "0.1"
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / manifest["members"][0]["files"][0]).write_bytes(b"csklearn.gone\nThing\n.")
    table().to_csv("new.csv", index=False)
    assert "pip install scikit-learn==0.1" in cli("predict", folder, "new.csv").err


def test_a_run_shows_its_summary_in_a_notebook_with_names_as_text(search):
    page = search(table().assign(**{"<script>": 1}), target="outcome")._repr_html_()
    assert "Expected accuracy" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
