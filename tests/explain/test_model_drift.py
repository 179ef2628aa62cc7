import json
import shutil
import warnings

import numpy as np
import pytest

import workbench
from samples import table
from workbench.explain.drift import mean_p_values

pytestmark = pytest.mark.xdist_group("drift")


@pytest.fixture(scope="module")
def run(search, tmp_path_factory):
    moved = table(seed=3).assign(size=lambda rows: rows["size"] + 1)
    return search(table(rows=800), out=tmp_path_factory.mktemp("drift") / "run", has_report=True, evaluate_on=moved)


@pytest.mark.parametrize("rows", [15, 200, 5000])
def test_fresh_rows_raise_nothing(run, rows):
    with warnings.catch_warnings(action="error"):
        found = run.drift(table(rows=rows, seed=rows).drop(columns="outcome"))
    assert sorted(found["column"]) == ["colour", "noise", "size"]
    assert not found["drifted"].any() and not found.attrs["predictions"]["drifted"]


def test_the_model_alone_ranks_drift_by_how_much_it_matters(run, cli):
    shutil.copytree(run.folder / "model", "model")
    new = table(rows=500, seed=1).drop(columns="outcome")
    new.to_csv("same.csv", index=False)
    new.assign(size=new["size"] + 0.7, noise=new["noise"] + 2).to_csv("new.csv", index=False)
    done = cli("drift", "model", "new.csv", "--json")
    found = json.loads(done.out)
    assert (done.code, found["drifted"], found["predictions"]["drifted"]) == (0, ["size", "noise"], True)
    assert found["columns"][0]["distance"] < found["columns"][1]["distance"]
    assert [cli("drift", "model", name, "--fail-on-drift").code for name in ("same.csv", "new.csv")] == [0, 1]
    assert cli("drift", "model", "new.csv").out.startswith("column,drifted,impact,distance,p_value\nsize,True,")


@pytest.mark.parametrize("change", [lambda size: 4 * size, lambda size: size - 1000])
def test_predict_warns_of_many_rows_far_outside_but_not_of_one(run, change):
    new = table(seed=1)
    with pytest.warns(UserWarning, match="far outside what the model has seen: 'size' is outside -"):
        workbench.load(run.folder).predict(new.assign(size=change(new["size"])))
    with warnings.catch_warnings(action="error"):
        run.predict(new.assign(size=[1000, *new["size"][1:]]))


def test_a_further_files_drift_is_in_the_summary_and_the_report(run):
    assert [one["drifted"] for one in run.summary["drift"]] == [["size"]]
    assert "Drifted, by how much it matters: size." in (run.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize(("old_rows", "new_rows"), [(20, 2000), (200, 200), (2000, 20)])
def test_the_mean_predictions_p_value_is_near_uniform(old_rows, new_rows):
    generator = np.random.default_rng(0)
    old, new = generator.beta(2, 5, (old_rows, 1000)), generator.beta(2, 5, (new_rows, 1000))
    found = mean_p_values({"rows": old_rows, "means": old.mean(axis=0), "spreads": old.std(axis=0)}, new)
    assert [(found < level).mean() for level in (0.01, 0.1, 0.5)] == pytest.approx([0.01, 0.1, 0.5], abs=0.05)
