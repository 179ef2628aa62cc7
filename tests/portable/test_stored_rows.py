"""Training rows leave in an exported file only when that is asked for."""

import os
import shlex
import shutil
import tarfile
from pathlib import Path

import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import workbench
from samples import ROOT, table
from workbench.model.folder import load_model
from workbench.portable.held_rows import members_with_rows


def commands_in(refusal):
    return [shlex.split(line)[1:] for line in str(refusal).splitlines() if line.startswith("  workbench ")]


def refusal_of(run, **options):
    with pytest.raises(workbench.UserError, match="would hold training rows") as caught:
        workbench.export(run, onnx="my model.onnx", **options)
    assert not Path("my model.onnx").exists()
    return commands_in(caught.value)


@pytest.fixture
def mixed(search):
    run = search(table(), learners="knn,linear", combiners="mean", stored_rows="allow", out="my run")
    assert {member["learner"] for member in run.summary["members"]} == {"knn", "linear"}
    return "my run"


def test_both_ways_on_are_given_whole(cli, mixed):
    Path("my run-no-rows").mkdir()
    blend, export, allow = refusal_of(f"{mixed}/model", stored_rows="forbid")
    assert blend == ["blend", mixed, "--stored-rows", "forbid", "--out", "my run-no-rows-2", "--no-tracking"]
    assert export == ["export", "my run-no-rows-2", "--onnx", "my model.onnx"]
    assert cli(*allow).code == 0 and Path("my model.onnx").exists()


@pytest.mark.slow
def test_blending_without_them_leads_to_a_file(cli, mixed):
    blend, export, _ = refusal_of(mixed)
    assert cli(*blend).code == 0
    assert cli(*export).code == 0


@pytest.mark.slow
def test_a_run_with_no_other_member_is_distilled(cli, search):
    distill, export, _ = refusal_of(search(table(), learners="knn", trials=1, out="run"))
    assert distill[0] == "distill" and "--no-tracking" in distill
    assert cli(*distill, "--time", 15).code == 0
    assert cli(*export).code == 0


def test_a_model_without_its_run_is_given_only_what_runs(cli, mixed):
    shutil.move(f"{mixed}/model", "alone")
    (allow,) = refusal_of("alone")
    assert cli(*allow).code == 0


@pytest.mark.slow
def test_so_is_a_model_in_mlflow(cli, search):
    run = search(table(), learners="knn,linear", combiners="mean", tracking=True)
    assert "--no-tracking" not in refusal_of(run)[0]
    (allow,) = refusal_of(f"runs:/{run.summary['mlflow']['run_id']}/model")
    assert cli(*allow).code == 0


@pytest.mark.slow
def test_a_learner_that_forgot_to_say_so_is_left_out_by_name(cli, search):
    forgetful = workbench.Learner("own", lambda trial, task: make_pipeline(StandardScaler(), KNeighborsClassifier()))
    blend, export, _ = refusal_of(search(table(), learners=[forgetful, "linear"], combiners="mean"))
    assert cli(*blend).code == 0
    assert cli(*export).code == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "kind", "base"),
    [("bagging", "regression", "knn"), ("one_vs_one", "multiclass", "svm"), ("ecoc", "multiclass", "svm")],
)
def test_a_wrapper_goes_by_its_base_learner(search, learner, kind, base):
    def holders(base):
        run = search(table(kind), learners=learner, trials=1, settings={learner: {"base": base}})
        return members_with_rows(load_model(run.folder / "model"))

    assert holders(base) and not holders("tree")


@pytest.mark.slow
@pytest.mark.parametrize(("number", "folder"), [(1, "models/learners_regression"), (3, "regression")])
def test_they_are_found_in_earlier_formats(number, folder):
    with tarfile.open(ROOT / f"tests/fixtures/format_{number}/saved.tar.xz") as archive:
        archive.extractall(filter="data")
    learners = {member.learner for member in members_with_rows(load_model(Path(folder)))}
    assert {"kernel_ridge", "knn", "svm"} <= learners and not learners & {"lightgbm", "linear", "mlp"}


def test_the_flag_is_checked(cli):
    assert "allow" in cli("export", "run", "--onnx", "model.onnx", "--stored-rows", "yes").err
    assert "needs --onnx" in cli("export", "run", "--stored-rows", "allow").err


def test_an_export_leaves_nothing_in_the_home_or_temporary_folder(command, mixed, tmp_path):
    """The environment is bare, since CI's variables may turn onnxruntime's telemetry off."""
    home = tmp_path / "home"
    home.mkdir()
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "SYSTEMROOT") if name in os.environ}
    environment |= dict.fromkeys(["HOME", "USERPROFILE", "TMPDIR", "TEMP"], str(home))
    done = command("export", mixed, "--onnx", "model.onnx", "--stored-rows", "allow", env=environment)
    assert done.returncode == 0, done.stderr
    assert list(home.iterdir()) == []
