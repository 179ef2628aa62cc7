import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import workbench
from samples import table
from workbench import Metric, UserError
from workbench.data.posing.heads import Classes, TwoClasses
from workbench.jobs.blend import run_blend
from workbench.jobs.refit import run_refit
from workbench.options.config import with_config
from workbench.options.search import Options
from workbench.steps.costs import cost_matrix, read_costs

GRADES = Classes("outcome", ["high", "low", "middle"])
MATRIX = [[0, 20, 8], [1, 0, 1], [2, 3, 0]]
FILE = "truth,low,middle,high\nmiddle,3,0,2\nlow,0,1,1\nhigh,20,8,0\n"


def matrix_of(cost, target=GRADES):
    return cost_matrix(read_costs(Options(cost=cost).cost), target)


@pytest.mark.slow
def test_two_classes_are_cut_where_the_costs_meet_and_that_outlives_blend_refit_and_resume(search, runtime, cli):
    run, new = search(table(), cost="fn=5,fp=1", out="run"), table(seed=1)
    summary, is_yes = run.summary, new["outcome"] == "yes"
    says_yes = run.predict(new) == "yes"
    assert says_yes.equals(run.predict_proba(new)["yes"] >= 1 / 6)
    assert run.evaluate(new) == pytest.approx((5 * (is_yes & ~says_yes) + (~is_yes & says_yes)).mean())
    assert summary["baseline_score"] == pytest.approx((table()["outcome"] == "no").mean())
    assert summary["costs"]["constant_decision"] == "yes"
    assert summary["costs"]["saving"] == pytest.approx(summary["baseline_score"] - summary["expected_score"])
    new.to_csv("new.csv", index=False)
    saving = json.loads(cli("evaluate", "run", "new.csv", "--json").out)["saving"]
    assert saving == pytest.approx((~is_yes).mean() - run.evaluate(new))

    def blended(**options):
        return run_blend([run.folder], None, {"tracking": False, **options}, runtime).summary

    refitted = run_refit(run.folder, new, {"tracking": False}, runtime).summary
    for later in (blended(), blended(metric="cost"), refitted, search(table(), out="run", resume=True).summary):
        assert (later["metric"], later["threshold"]) == ("cost", pytest.approx(1 / 6))
    assert blended(cost={"fn": 1, "fp": 3})["threshold"] == 0.75
    assert blended(metric="roc_auc")["costs"] is None
    with pytest.raises(UserError, match=r"--cost has changed.*blend --cost"):
        search(table(), out="run", resume=True, cost="fn=2,fp=1")


@pytest.mark.slow
def test_many_classes_take_the_cheapest_decision_and_need_the_file_only_once(search, runtime):
    Path("costs.csv").write_text(FILE)
    run, new = search(table("multiclass"), cost="costs.csv", has_report=True), table("multiclass", seed=1)
    Path("costs.csv").unlink()
    probabilities = run.predict_proba(new)
    cheapest = probabilities.columns[(probabilities.to_numpy() @ MATRIX).argmin(axis=1)]
    assert run.predict(new).tolist() == cheapest.tolist() != probabilities.idxmax(axis=1).tolist()
    assert "over the best constant decision" in (run.folder / "report.html").read_text("utf-8")
    assert run_blend([run.folder], None, {"tracking": False}, runtime).summary["costs"]["matrix"]["high"]["low"] == 20
    assert '"middle": 8.0' in run.summary["command"]


@pytest.mark.parametrize(
    "text",
    [
        FILE,
        FILE.replace("truth", ""),
        FILE.replace(",", ";").replace("8", "8,0"),
        FILE.replace(",0", ","),
        FILE.upper(),
        FILE.replace("\n", ",\n,,,,\n"),
    ],
)
def test_a_matrix_is_matched_by_its_labels_however_it_is_saved(text):
    Path("costs.csv").write_text(text)
    assert matrix_of("costs.csv") == MATRIX


def test_a_matrix_may_be_a_frame_or_have_numbers_for_labels():
    assert matrix_of(pd.DataFrame(MATRIX, GRADES.classes, GRADES.classes).iloc[::-1]) == MATRIX
    Path("costs.csv").write_text(",1,0\n0,1,0\n1,0,5\n")
    assert matrix_of("costs.csv", TwoClasses("y", [0, 1])) == [[0, 1], [5, 0]]


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        ("fn=5", "both fn=A,fp=B"),
        ("fn=5,fp=1,fn=2", "gives an outcome twice"),
        ("fn=5,fp=cheap", "a number for each cost"),
        ("fn=5,fp=0", "cheapest whatever the truth"),
        ("fn=0,fp=0,tp=5,tn=1", "Write a gain as a negative cost"),
        ("absent.csv", "there is no file absent.csv"),
        ({"no": {"no": 0, "yes": 1}}, "each of 'no', 'yes' once as a true label"),
        ({"no": {"no": 0, "maybe": 1}, "yes": {"no": 1, "yes": 0}}, "once as a decision"),
    ],
)
def test_costs_that_make_no_sense_are_refused(cost, message):
    with pytest.raises(UserError, match=message):
        matrix_of(cost, TwoClasses("y", ["no", "yes"]))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("multiclass", {"cost": "fn=5,fp=1"}, "for two classes"),
        ("regression", {"cost": "fn=5,fp=1"}, "is for classes"),
        ("binary", {"cost": "fn=5,fp=1", "metric": "f1"}, "leave out --metric"),
        ("binary", {"metric": "cost"}, "needs --cost"),
    ],
)
def test_costs_must_suit_the_task(search, kind, options, message):
    with pytest.raises(UserError, match=message):
        search(table(kind), **options)


def test_a_flag_replaces_a_stored_metric_and_a_stored_file_is_found_from_anywhere():
    Path("project").mkdir()
    Path("project/one.toml").write_text('cost = "costs.csv"')
    Path("project/two.toml").write_text('metric = "f1"')
    assert with_config({"config": "project/one.toml"})["cost"] == Path("project/costs.csv")
    assert "metric" not in with_config({"config": "project/two.toml", "cost": "fn=5,fp=1"})


def test_a_users_metric_may_have_the_name_of_one_that_an_option_defines(search):
    worst = Metric("pinball", lambda y, values: np.abs(y - values).max(), needs="values", greater_is_better=False)
    run, new = search(table("regression"), metric=worst), table("regression", seed=1)
    assert workbench.load(run.folder).evaluate(new) == pytest.approx((run.predict(new) - new["outcome"]).abs().max())
