import io
import json
import re
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.metrics import log_loss, root_mean_squared_error

import workbench
from samples import table
from workbench.compose.cost import ModelTiming
from workbench.compose.front import front_of, knee_of, saves_time
from workbench.jobs.blend import run_blend
from workbench.report import wording

pytestmark = pytest.mark.xdist_group("front")

COLUMNS = ["name", "combiner", "members", "validation_score", "diversity", "latency_ms", "megabytes"]


def point(name, score, latency_ms, diversity=0.0, members=1):
    figures = {"validation_score": score, "loss": 1 - (score or 0), "diversity": diversity, "latency_ms": latency_ms}
    return {"name": name, "weights": dict.fromkeys("abcde"[:members], 1 / members), **figures}


def curved(rows=400, seed=0):
    frame = table("regression", rows, seed)
    return frame.assign(outcome=frame["outcome"] + 2 * np.sin(3 * frame["size"]))


@pytest.fixture(scope="module")
def run(search, tmp_path_factory):
    options = {"learners": "linear,lightgbm,knn,kernel_ridge,extra_trees", "combiners": None, "trials": 9}
    return search(curved(), has_report=True, out=tmp_path_factory.mktemp("front") / "my run", **options)


@pytest.fixture
def blend(runtime):
    def again(run, composition=None, **options):
        return run_blend([run.folder], None, {"tracking": False} | options, runtime, composition)

    return again


def test_the_front_keeps_what_nothing_beats_in_all_three():
    points = [point("slow", 0.9, 9), point("beaten", 0.8, 9), point("diverse", 0.8, 9, 0.1), point("fast", 0.7, 1)]
    points += [point("copy", 0.9, 9), point("undefined", None, 2)]
    assert [one["name"] for one in front_of(points, True)] == ["fast", "slow", "diverse"]
    assert [one["name"] for one in front_of(points, False)] == ["fast", "diverse"]


def test_the_knee_is_where_time_stops_buying_much_and_the_report_says_what_the_next_member_buys():
    points = [point("one", 0.5, 1), point("two", 0.8, 2, members=2), point("three", 0.81, 8, members=3)]
    assert knee_of([*points, point("four", 0.82, 30, members=4)], True)["name"] == "two"
    summary = {"greater_is_better": True, "loss": "log_loss", "compositions": [points[2] | {"weight": 1}]}
    at_knee, in_model = wording.next_members(summary, points)
    assert "two" in at_knee
    assert "the next member buys 5.0% less log loss: three takes 8.0 ms a row in place of 2.0" in at_knee
    assert "buys nothing" in in_model


@pytest.mark.parametrize("seed", range(20))
def test_the_knee_is_never_the_worst_point_of_the_line(seed):
    generator = np.random.default_rng(seed)
    points = [point(str(number), *generator.uniform(0.1, 1, 2)) for number in range(1 + seed // 2)]
    fastest = min(points, key=lambda one: one["latency_ms"])
    knee = knee_of(points, True)
    assert (knee is None) == (fastest["validation_score"] == max(one["validation_score"] for one in points))
    assert knee is None or knee["validation_score"] > fastest["validation_score"]


def test_a_point_that_saves_next_to_nothing_is_not_worth_offering():
    assert [saves_time(point("some", 0.9, ms), 21) for ms in (21, 19, 16, None)] == [False, False, True, False]


@pytest.mark.slow
def test_the_front_is_exactly_what_no_composition_beats(run):
    merits = run.compositions.set_index("name")[["validation_score", "diversity", "latency_ms"]] * [-1, 1, -1]
    front = merits.loc[run.front["name"]]
    assert list(run.front)[:7] == list(run.compositions)[:7] == COLUMNS
    assert len(merits) > 50 > len(front) > 3
    assert all((front >= one).all(axis=1).any() for _, one in merits.iterrows())
    assert not any(((merits >= one).all(axis=1) & (merits > one).any(axis=1)).any() for _, one in front.iterrows())
    assert {1, 2, 3} <= set(run.compositions["members"].map(len))
    assert min(one["weight"] for one in run.summary["members"]) >= 0.01


@pytest.mark.slow
def test_the_command_lists_the_front_as_csv_and_as_json(run, cli):
    listed, as_json = cli("front", run.folder), json.loads(cli("front", run.folder, "--json").out)
    shown = pd.read_csv(io.StringIO(listed.out))
    assert shown["name"].tolist() == [one["name"] for one in as_json] == run.front["name"].tolist()
    assert shown["members"].str.split().tolist() == [one["members"] for one in as_json]
    assert shown["latency_ms"].is_monotonic_increasing
    assert "my run' --composition " in listed.err
    assert "no summary.json" in cli("front", run.folder / "model").err


@pytest.mark.slow
def test_any_point_becomes_the_model_exactly(run, blend):
    for _, one in run.front.groupby("combiner").tail(1).iterrows():
        chosen = blend(run, one["name"])
        summary = chosen.summary
        assert [member["name"] for member in summary["members"]] == one["members"]
        assert (summary["combiners"], summary["warnings"]) == ([one["combiner"]], [])
        assert summary["validation_score"] == pytest.approx(one["validation_score"], rel=1e-3)
        assert summary["diversity"] == pytest.approx(one["diversity"])
        assert summary["latency_ms"] == chosen.compositions.set_index("name")["latency_ms"][one["name"]]
        assert chosen.front.loc[chosen.front["note"].str.contains("model"), "name"].tolist() == [one["name"]]
    assert chosen.evaluate(curved(seed=1)) < summary["baseline_score"] / 2
    assert len(chosen.study.trials) == len(run.study.trials)
    assert summary["command"].endswith(f"--composition {one['name']} --no-tracking")
    points = blend(run, one["name"], metric="mae").compositions
    assert points.dropna(subset="combiner")["name"].tolist() == [one["name"]]


@pytest.mark.slow
def test_the_best_member_is_a_point_that_can_be_taken_and_has_one_latency(run, blend):
    stacked = blend(run, combiners="tree_stack")  # which never passes one member on as it is
    best = stacked.summary["best_member"]
    alone = stacked.compositions.set_index("name").loc[f"{best['name']}-alone"]
    assert alone["validation_score"] == best["validation_score"] >= stacked.front["validation_score"].min()
    for name in (alone.name, best["name"]):
        taken = blend(stacked, name)
        assert (taken.summary["combiners"], taken.summary["best_member"]) == ([], best)
        assert [one["name"] for one in taken.summary["members"]] == [best["name"]]
        assert taken.compositions.set_index("name")["note"][alone.name].startswith("model")
        assert taken.summary["latency_ms"] == taken.compositions.set_index("name")["latency_ms"][alone.name]


def test_a_slow_large_model_does_not_make_the_small_points_slow():
    timing = ModelTiming(reading_ms=1, estimated_ms=3, measured_ms=12)
    assert [timing.corrected(ms) for ms in (1, 2, 3, 5)] == [1, 4, 12, 20]


def test_correcting_latencies_keeps_their_order_and_gives_the_model_its_measured_time():
    generator = np.random.default_rng(0)
    for reading_ms, estimated_ms, measured_ms in generator.lognormal(size=(100, 3)):
        timing = ModelTiming(reading_ms, estimated_ms, measured_ms)
        corrected = [timing.corrected(ms) for ms in np.sort(generator.lognormal(size=20))]
        assert corrected == sorted(corrected)
        assert timing.corrected(estimated_ms) == pytest.approx(measured_ms)


@pytest.mark.slow
def test_a_model_that_was_timed_has_that_latency_everywhere(run, blend):
    name = run.front["name"].iloc[-1]
    timed = blend(run, name, max_latency_ms=10_000)
    own = timed.compositions.set_index("name")["latency_ms"][name]
    assert timed.summary["latency_ms"] == timed.summary["light"]["latency_ms"] == own
    assert timed.front["name"].tolist() == run.front["name"].tolist()


@pytest.mark.slow
def test_a_composition_that_cannot_be_had_is_refused_before_a_run_is_made(run, blend):
    name, (member, *_) = run.front.iloc[-1][["name", "members"]]
    with pytest.raises(workbench.UserError, match=r"has no composition 'best'. `workbench front"):
        blend(run, "best")
    with pytest.raises(workbench.UserError, match=r"leave out '--max-members'"):
        blend(run, name, max_members=1)
    with pytest.raises(workbench.UserError, match="not just its model"):
        blend(workbench.load(run.folder / "model"), name)
    copy = workbench.load(shutil.copytree(run.folder, "copy"))
    (copy.folder / "pool" / "members" / member / "0.pkl").write_bytes(b"")
    with pytest.raises(workbench.UserError, match=f"needs '{member}', which is damaged"):
        blend(copy, name)
    assert not Path("runs").exists()


@pytest.mark.slow
def test_the_last_screen_gives_the_command_that_takes_the_cheap_point(search, cli):
    # A line fits this table, so one member is as good as any, but the model below must be diverse.
    run = search(table("regression"), combiners="mean,weights")
    for path in run.folder.glob("pool/members/*/member.json"):  # every member then counts, on any machine
        path.write_text(json.dumps(json.loads(path.read_text()) | {"timing": {"estimator_ms": 100}}))
    screen = cli("blend", run.folder, "--diversity", 10, "--no-tracking", "--out", "again").out
    again = workbench.load("again")
    cheap = again.front.set_index("name").loc[again.summary["front"]["cheap"]["name"]]
    assert cheap["loss"] <= 1.02 * again.front["loss"].min()
    assert cheap["latency_ms"] <= 0.8 * again.summary["latency_ms"]
    command = re.search(r"Cheap +workbench (blend again --composition (\S+))", screen)
    assert cli(*command[1].split(), "--no-tracking", "--out", "cheap").code == 0
    assert [one["name"] for one in workbench.load("cheap").summary["members"]] == cheap["members"]


@pytest.mark.slow
def test_blending_again_gives_the_same_model(run, blend):
    assert blend(run).predict(curved(seed=1)).equals(run.predict(curved(seed=1)))


@pytest.mark.slow
def test_a_model_that_is_as_fast_as_can_be_has_no_cheap_point(search):
    assert search(curved(), learners="linear", trials=1).summary["front"]["cheap"] is None


@pytest.mark.slow
def test_a_larger_weight_gives_a_more_diverse_model(run, blend):
    none, some, much = (blend(run, diversity=weight).summary["diversity"] for weight in (0, 1, 10))
    assert 1.5 * none < some <= much
    sound = run.compositions[run.compositions["loss"] <= 1.5 * run.leaderboard["loss"].min()]
    assert much == pytest.approx(sound["diversity"].max(), rel=0.01)


@pytest.mark.slow
def test_optuna_opens_the_saved_study_and_finds_the_same_front(run):
    storage = JournalStorage(JournalFileBackend(str(run.folder / "study.log")))
    for study in (optuna.load_study(study_name=None, storage=storage), run.study):
        assert study.metric_names == ["validation_score", "diversity", "latency_ms"]
        assert {tuple(one.values) for one in study.best_trials} == set(map(tuple, run.front[study.metric_names].values))
        assert len(study.trials) == run.summary["front"]["trials"] > len(run.compositions)
    assert {"combiner", "size", "linear_stack.penalty"} <= {name for one in study.trials for name in one.params}
    assert optuna.visualization.matplotlib.plot_pareto_front(study).get_xlabel() == "validation_score"


@pytest.mark.slow
def test_the_report_labels_the_model_and_the_knee(run):
    page = (run.folder / "report.html").read_text("utf-8")
    chart = page[page.index('<figure id="front"') :].partition("</figure>")[0]
    assert all(f">{label}</text>" in chart for label in ["model", *" ".join(run.front["note"]).split()])
    assert "the next member buys" in page
    assert all(f"workbench blend '{run.folder}' --composition {name}" in unescape(page) for name in run.front["name"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "metric"), [("regression", "rmsle"), ("binary", "log_loss"), ("multiclass", "log_loss")]
)
def test_out_of_fold_predictions_line_up_with_the_data_and_give_the_members_scores(search, kind, metric):
    data = table(kind).set_axis(range(1000, 760, -1))
    data.iloc[5, -1] = None
    run = search(data, metric=metric, holdout=0.5)
    truth, (name, score) = data["outcome"].iloc[run.oof.index], run.leaderboard.iloc[0][["name", "validation_score"]]
    if kind == "regression":
        assert root_mean_squared_error(np.log1p(truth), np.log1p(run.oof[name])) == pytest.approx(score)
    else:
        predictions = run.oof[name] if kind == "binary" else run.oof[name].sort_index(axis="columns")
        assert log_loss(truth, predictions) == pytest.approx(score, rel=1e-4)
