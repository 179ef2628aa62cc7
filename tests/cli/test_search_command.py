"""One real search from the command line, and all that a user does with it afterwards."""

import io
import json
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest

import workbench
from samples import table

pytestmark = [pytest.mark.xdist_group("command"), pytest.mark.slow]

PLUGIN = """
from workbench import Learner, hookimpl

def build(trial, task):
    print("a plugin's chatter")
    raise RuntimeError("out of order")

@hookimpl
def workbench_learners():
    return [Learner("faulty", build)]
"""
ODD_NAME = "<b>size</b> [$]"


@pytest.fixture(scope="module")
def done(tmp_path_factory, command):
    home = tmp_path_factory.mktemp("home")
    for name, seed in (("data.csv", 0), ("new.csv", 1)):
        table(seed=seed).rename(columns={"size": ODD_NAME}).to_csv(home / name, index=False)
    (home / "faulty.py").write_text(PLUGIN)
    result = command("search", "data.csv", "--trials", 10, "--plugin", "faulty.py", cwd=home)
    assert result.returncode == 0, result.stderr
    folder = home / "runs" / "data-1"
    summary = json.loads((folder / "summary.json").read_text())
    return SimpleNamespace(home=home, folder=folder, summary=summary, out=result.stdout, err=result.stderr)


def test_it_says_what_it_chose_and_which_flag_changes_it(done):
    assert "outcome, because it is the last column (--target)" in done.err
    assert "binary, because the target has two values (--task)" in done.err
    assert "accuracy, the default for classes; higher is better (--metric)" in done.err
    assert "Positive yes" in done.err


def test_results_go_to_standard_output_and_the_rest_to_standard_error(done):
    for expected in (
        "Expected accuracy (higher is better) on new rows",
        "best single member",
        "runs/data-1/report.html",
        ODD_NAME,
    ):
        assert expected in done.out
    assert "workbench predict runs/data-1" in done.out
    assert "chatter" in done.err
    assert "chatter" not in done.out


def test_every_default_learner_and_combiner_gets_a_turn(done):
    assert done.summary["trained"].keys() >= {
        *("lightgbm", "xgboost", "random_forest", "extra_trees", "linear", "mlp", "knn", "kernel_ridge")
    }
    tried = {one["combiner"] for one in done.summary["compositions"]}
    assert tried == {"mean", "weights", "product", "greedy", "linear_stack", "tree_stack"}
    assert done.summary["failures"] == {"faulty": "RuntimeError: out of order (faulty.py, line 6)"}


def test_the_summary_has_the_contracts_keys(done):
    summary = done.summary
    assert (summary["target"], summary["task"], summary["metric"]) == ("outcome", "binary", "accuracy")
    assert 0.85 < summary["expected_score"] <= summary["validation_score"]
    assert summary["best_member"].keys() == {"name", "learner", "validation_score"}
    assert sum(member["weight"] for member in summary["members"]) == pytest.approx(1)
    assert list(summary["importances"]) == [ODD_NAME, "colour", "noise"]
    assert summary["seconds"] > 0
    assert summary["diversity"] >= 0


def test_predict_writes_a_row_for_each_row(done, cli):
    result = cli("predict", done.folder, done.home / "new.csv", "--proba", "--id", "colour")
    predictions, truth = pd.read_csv(io.StringIO(result.out)), table(seed=1)
    assert list(predictions) == ["colour", "outcome", "proba_no", "proba_yes"]
    assert predictions["colour"].equals(truth["colour"])
    assert (predictions["outcome"] == truth["outcome"]).mean() > 0.85
    assert (predictions["proba_no"] + predictions["proba_yes"]).to_numpy() == pytest.approx(1)


def test_a_threshold_moves_the_labels(done, cli):
    result = cli("predict", done.folder, done.home / "new.csv", "--proba", "--threshold", 0.9)
    predictions = pd.read_csv(io.StringIO(result.out))
    assert (predictions["outcome"] == "yes").equals(predictions["proba_yes"] >= 0.9)


def test_a_moved_model_predicts_the_same(done, cli, tmp_path):
    shutil.copytree(done.folder / "model", tmp_path / "elsewhere")
    here, there = (cli("predict", one, done.home / "new.csv", "--proba") for one in (done.folder, "elsewhere"))
    assert there.code == 0
    assert here.out == there.out


def test_evaluate_agrees_with_the_predictions(done, cli):
    right = workbench.load(done.folder).predict(done.home / "new.csv") == table(seed=1)["outcome"]
    result = json.loads(cli("evaluate", done.folder, done.home / "new.csv", "--json").out)
    assert result["score"] == pytest.approx(right.mean())


def test_predict_names_every_missing_column(done, cli):
    table()[["noise"]].assign(other=1).to_csv("few.csv", index=False)
    result = cli("predict", done.folder, "few.csv")
    assert result.code == 2
    assert ODD_NAME in result.err
    assert "'colour'" in result.err
