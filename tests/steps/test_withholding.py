"""Members that hold training rows stay out of a model that may leave the machine, and a run stays out of MLflow."""

import os
import re
import shlex
from pathlib import Path

import pytest

from samples import table
from workbench import UserError
from workbench.jobs.blend import run_blend
from workbench.jobs.distill import run_distill
from workbench.jobs.refit import run_refit
from workbench.options.search import Options
from workbench.report.wording import verdict
from workbench.steps.stored_rows import why_forbidden

MIXED = {"learners": "kernel_ridge,extra_trees", "combiners": "mean"}


def learners_of(run):
    return {member["learner"] for member in run.summary["members"]}


@pytest.fixture(scope="module")
def mixed(search, tmp_path_factory):
    run = search(table("regression"), out=tmp_path_factory.mktemp("mixed") / "run", **MIXED)
    assert "kernel_ridge" in learners_of(run)
    return run


@pytest.mark.parametrize(
    ("store", "is_local"),
    [
        ("sqlite:///runs.db", True),
        ("file:///runs", True),
        ("runs", True),
        (r"C:\runs", True),
        ("http://127.0.0.1:5000", False),
        ("databricks", False),
        ("databricks://profile", False),
        ("postgresql://127.0.0.1/runs", False),
    ],
)
def test_by_default_only_a_local_store_may_have_them(monkeypatch, store, is_local):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    assert (why_forbidden(Options()) is None) == is_local
    assert why_forbidden(Options(tracking=False)) is None
    assert why_forbidden(Options(stored_rows="allow")) is None
    assert why_forbidden(Options(stored_rows="forbid"))


def test_the_model_leaves_them_out_and_says_what_that_cost(search, runtime):
    run = search(table("regression"), stored_rows="forbid", **MIXED)
    cost = run.summary["stored_rows"]
    assert learners_of(run) == {"extra_trees"}
    assert not [names for names in run.compositions["members"] if "kernel_ridge" in str(names)]
    assert cost["unlimited_score"] < cost["score"]
    assert any("kernel_ridge" in line and "--stored-rows allow" in line for line in verdict(run.summary))
    assert "kernel_ridge" in learners_of(run_blend([run.folder], None, {"stored_rows": "allow"}, runtime))


def test_a_blend_and_a_refit_leave_them_out_too(mixed, runtime):
    given = {"stored_rows": "forbid"}
    assert learners_of(run_blend([mixed.folder], None, given, runtime)) == {"extra_trees"}
    assert "kernel_ridge" not in learners_of(run_refit(mixed.folder, table("regression", seed=1), given, runtime))


@pytest.mark.slow
def test_both_ways_on_from_a_refused_export_run_as_printed(mixed, cli):
    refused = cli("export", mixed.folder, "--onnx", "model.onnx")
    commands = re.findall("  workbench (.*)", refused.err)
    assert (refused.code, len(commands), Path("model.onnx").exists()) == (2, 3, False)
    assert [cli(*shlex.split(command)).code for command in commands] == [0, 0, 0]
    assert os.listdir() == ["model.onnx"]


def test_where_nothing_else_is_left_it_refuses_before_training(search, mixed, runtime, tmp_path):
    with pytest.raises(UserError, match="--stored-rows allow"):
        search(table(), learners="knn", stored_rows="forbid")
    point = next(one.name for one in mixed.compositions.itertuples() if "kernel_ridge" in str(one.members))
    with pytest.raises(UserError, match="Leave out --composition"):
        run_blend([mixed.folder], None, {"stored_rows": "forbid"}, runtime, point)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_what_is_made_from_an_untracked_run_is_untracked(mixed, runtime):
    made = [
        mixed,
        run_blend([mixed.folder], None, {}, runtime),
        run_refit(mixed.folder, table("regression"), {}, runtime),
        run_distill(mixed.folder, {"time": 3}, runtime),
    ]
    assert all("--no-tracking" in shlex.split(run.summary["command"]) for run in made)
    assert [path.name for path in Path().iterdir()] == ["runs"]


@pytest.mark.slow
def test_a_project_that_turns_tracking_off_holds_for_a_tracked_runs_blend(search, runtime):
    tracked = search(table(), tracking=True)
    Path("pyproject.toml").write_text("[tool.workbench]\ntracking = false\n")
    assert run_blend([tracked.folder], None, {}, runtime).summary["mlflow"]["run_id"] is None
