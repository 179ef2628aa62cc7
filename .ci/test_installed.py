"""What .ci/run expects after a search with the wheel, the example plugin and CatBoost installed."""

import json
import subprocess
import sys
from pathlib import Path

import mlflow

import workbench


def test_it_is_the_wheel_that_runs():
    assert "site-packages" in workbench.__file__
    assert Path("run/report.html").stat().st_size > 10_000
    assert len(Path("predictions.csv").read_text().splitlines()) == 570


def test_installed_plugins_are_trained_and_logged():
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["failures"] == {}
    assert {"discriminant", "catboost"} <= summary["trained"].keys()
    mlflow.set_tracking_uri(summary["mlflow"]["tracking_uri"])
    runs = mlflow.search_runs(experiment_names=["workbench"]).query("status == 'FINISHED'")
    assert "discriminant" in set(runs["tags.workbench.learner"])
    assert "trimmed_mean" in set(runs["tags.workbench.combiner"])


def test_a_new_plugin_package_installs_and_loads(tmp_path):
    subprocess.run(["workbench", "plugins", "new", "fresh"], cwd=tmp_path, check=True)
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", tmp_path / "fresh"], check=True)
    listed = json.loads(subprocess.check_output(["workbench", "plugins", "--json"]))["plugins"]
    assert {"name": "fresh", "origin": "workbench-fresh-plugin"}.items() <= next(
        one for one in listed if one["name"] == "fresh"
    ).items()
