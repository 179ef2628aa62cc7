import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from samples import ROOT, table

pytestmark = pytest.mark.slow


def script(name, *arguments):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, ROOT / "benchmarks" / f"{name}.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, env=os.environ | {"PATH": path})


@pytest.fixture
def folder():
    Path("tables").mkdir()
    table("multiclass", 600).to_csv("tables/grades.csv", index=False)
    return Path("tables")


def test_a_race_scores_workbench_and_a_peer_on_any_folder(folder):
    for system in [["lightgbm"], ["workbench", "--flags=--learners linear --trials 1 --no-tracking"]]:
        done = script("race", system[0], folder, *system[1:])
        assert done.returncode == 0, done.stderr
    errors = pd.read_csv("results.csv").set_index("system")["error"]
    assert errors["workbench"] < errors["lightgbm"] < 0.8  # a constant guess has 1.09, and the signal is linear
    shown = script("results", "results.csv", "--plot", "race.png").stdout
    assert f"| best peer | {errors['workbench'] / errors['lightgbm']:.3f} | 1 of 1 |" in shown
    assert Path("race.png").stat().st_size > 1000


def test_the_small_race_needs_no_tables_from_outside():
    done = script("small_race", "--on", "wine", "--time", "3")
    assert done.returncode == 0, done.stderr
    assert "| wine |" in done.stdout
    assert "| best peer |" in done.stdout


def test_the_best_peer_is_the_best_on_each_table_with_the_same_budget():
    runs = [("workbench", 60, 1, 1), ("flaml", 60, 2, 0.5), ("lightgbm", 5, 4, 0.25), ("mljar", 600, 0.1, 0.1)]
    wide = pd.DataFrame(runs, columns=["system", "budget", "a", "b"]).assign(split=0, metric="rmse")
    wide.melt(["system", "budget", "split", "metric"], var_name="dataset", value_name="error").to_csv("results.csv")
    assert "| best peer | 1.414 | 1 of 2 | 4.000 |" in script("results", "results.csv").stdout


@pytest.mark.parametrize(
    ("described", "message"),
    [
        ({"name": "grade"}, "describes 'grade', but the tables are: grades"),
        ({"task": "classes"}, "needs a target, and a task out of"),
        ({"target": "result"}, "has no column 'result'"),
        ({"target": "size"}, "'size' does not have two classes of 10 rows"),
    ],
)
def test_a_wrong_description_of_a_table_is_refused(folder, described, message):
    right = {"name": "grades", "target": "outcome", "task": "multiclass"}
    (folder / "datasets.json").write_text(json.dumps([right | described]))
    done = script("race", "lightgbm", folder)
    assert done.returncode == 1
    assert message in done.stderr
    assert not Path("results.csv").exists()


def test_the_front_is_measured_on_kept_runs(folder):
    table("regression", 300).to_csv("tables/prices.csv", index=False)
    flags = "--flags=--learners linear,knn,lightgbm --trials 3 --no-tracking"
    assert script("race", "workbench", folder, "--on", "prices", "--keep", "kept", flags).returncode == 0
    done = script("front", folder, "kept", "--on", "prices")
    assert "2 members over greedy 2: error" in done.stdout, done.stderr
    assert pd.read_csv("front.csv").set_index("model")["members"]["2 members"] <= 2
    done = script("served", folder, "kept", "--on", "prices")
    assert "cheap over fold models, on 1 tables" in done.stdout, done.stderr
    (served,) = pd.read_csv("served.csv").itertuples()
    assert served.served_error != served.folds_error


def test_a_fetched_table_keeps_its_folds_and_categories_and_stands_beside_published_errors(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from fetch_arena import as_table
    from standing import SHOWN
    from tables import find_tables

    frame = table(rows=90).assign(shop=pd.Categorical([7, 8, 9] * 30))
    as_table(frame, frame.pop("outcome"), [range(30), range(30, 90)]).to_csv("shops.csv", index=False)
    Path("datasets.json").write_text(json.dumps([{"name": "shops", "target": "outcome", "task": "binary"}]))
    train, test = find_tables(Path(), "")[0].split(0)
    assert test["size"].tolist() == frame["size"][:30].tolist() and len(train) == 60
    assert set(train["shop"]) == {"c7", "c8", "c9"} and "test_fold" not in train

    ours = {"dataset": ["a", "b"], "split": 0, "system": "workbench", "budget": 60, "error": [1.0, 2.0]}
    pd.DataFrame(ours).to_csv("ours.csv")
    pd.DataFrame({"method": list(SHOWN), "a": 4.0, "b": [0.5] + [2.5] * (len(SHOWN) - 1)}).to_csv("published.csv")
    shown = script("standing", "ours.csv", "published.csv").stdout
    assert "| TabPFN-3 | 1.000 ± 1.386 | 1.000 | 1 | 4.000 |" in shown and "number 1 of 8" in shown


@pytest.mark.parametrize(
    ("published", "said"),
    [
        ("method,a,b\nforest,2,4\n", "| forest | 0.500 ± 0.000 | 0.500 | 2 | 0.500 |"),
        ("Method,a\nforest,2\n", "It lacks: method, b."),
        ("method,a,b\nforest,2,4\ntree,,0\n", "an error above 0 for tree on a. Cells without one: 2."),
    ],
)
def test_the_standing_takes_any_methods_but_no_gaps(published, said):
    Path("ours.csv").write_text("dataset,split,system,budget,error\na,0,workbench,60,1\nb,0,workbench,60,2\n")
    Path("published.csv").write_text(published)
    done = script("standing", "ours.csv", "published.csv")
    assert said in (done.stderr if done.returncode else done.stdout)
