import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from workbench import Clusterer, ClusterTask, SearchError, UserError
from workbench.clustering.members import fit_clusterer
from workbench.jobs.cluster import run_clustering
from workbench.options.cluster import ClusterOptions
from workbench.workers.start import Runtime, start_workers

FAULTY = """
import os, time
from workbench import Clusterer

class Does:
    def __init__(self, act):
        self.fit_predict = act

ACTS = {
    "raises": lambda X: 1 / 0,
    "crashes": lambda X: os._exit(3),
    "hangs": lambda X: time.sleep(600),
    "short": lambda X: [0],
    "halves": lambda X: X[:, 0] > 0,
}

@hookimpl
def workbench_clusterers():
    return [Clusterer(name, lambda trial, task, act=act: Does(act)) for name, act in ACTS.items()]
"""


def blobs(rows=150, count=3):
    centres = [[10 * np.cos(angle), 10 * np.sin(angle)] for angle in np.arange(count) * 2 * np.pi / count]
    X, groups = make_blobs(rows, centers=centres, cluster_std=0.7, random_state=0)
    return pd.DataFrame(X, columns=["x", "y"]), groups


@pytest.fixture
def run(executor):
    def run(data, workers=executor, plugins=(), drop=(), **own):
        given = {"tracking": False, "plugins": plugins, "drop": drop}
        return run_clustering(data, given, ClusterOptions(**{"members": 8} | own), Runtime(workers))

    return run


def test_noise_and_unsampled_rows_go_with_their_nearest_neighbours():
    class HalfNoise:
        def fit_predict(self, X):
            assert len(X) == 160
            return np.where(np.arange(len(X)) % 2, -1, 7 * (X[:, 0] > 0))

    table, groups = blobs(200, 2)
    task = ClusterTask(n_rows=200, n_columns=2, n_clusters=None, seed=0)
    labels = fit_clusterer(Clusterer("half", lambda trial, task: HalfNoise()), task, table.to_numpy(), 0)[0]
    assert labels.tolist() == (1 - groups).tolist()


@pytest.mark.parametrize("count", [2, 5])
def test_it_finds_the_number_of_clusters(run, count):
    table, groups = blobs(count=count)
    assert adjusted_rand_score(groups, run(table).labels["cluster"]) == 1


@pytest.mark.parametrize("count", [2, 6])
def test_it_makes_as_many_clusters_as_it_is_told(run, count):
    assert run(blobs()[0], clusters=count).labels["cluster"].nunique() == count


@pytest.mark.parametrize("name", ["kmeans", "gaussian_mixture", "agglomerative", "hdbscan"])
def test_each_bundled_clusterer_finds_clear_groups_alone(run, name):
    table, groups = blobs()
    found = run(table, clusterers=[name], members=3)
    assert {member.clusterer for member in found.members} == {name}
    assert adjusted_rand_score(groups, found.labels["cluster"]) == 1


def test_hdbscan_follows_curved_shapes(run):
    X, groups = make_moons(400, noise=0.04, random_state=0)
    assert adjusted_rand_score(groups, run(pd.DataFrame(X), clusterers=["hdbscan"]).labels["cluster"]) > 0.95


@pytest.mark.parametrize("cells", [[0, 1, 50, 51], ["a", "a", "b", "b"] * 10])
def test_one_column_is_enough(run, cells):
    found = run(pd.DataFrame({"only": cells}))
    assert found.labels["cluster"].tolist() == [0, 0, 1, 1] * (len(cells) // 4)
    assert not found.summary["failures"]


def test_rows_with_no_structure_get_a_warning(run):
    with pytest.warns(UserWarning, match="no clear clusters"):
        run(pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4))))


@pytest.mark.slow
def test_the_labels_do_not_depend_on_the_number_of_workers(run):
    table = pd.DataFrame(np.random.default_rng(0).exponential(size=(80, 2)))
    with start_workers(1) as one:
        pd.testing.assert_frame_equal(run(table, one).labels, run(table).labels)


def test_a_faulty_clusterer_costs_only_itself(run, plugin):
    table, groups = blobs(count=2)
    with pytest.warns(UserWarning, match="failed"):
        found = run(table, plugins=[plugin(FAULTY)], clusterers=["raises", "crashes", "short", "halves"], members=12)
    failures = found.summary["failures"]
    assert "ZeroDivisionError" in failures["raises"] and "crashed" in failures["crashes"]
    assert "one for each row" in failures["short"]
    assert [member.clusterer for member in found.members] == ["halves"] * 3
    assert adjusted_rand_score(groups, found.labels["cluster"]) == 1


def test_a_hung_clusterer_is_stopped_and_gets_no_more_turns(run, plugin):
    with pytest.warns(UserWarning), pytest.raises(SearchError, match="hangs: It did not finish within 1 s"):
        run(blobs()[0], plugins=[plugin(FAULTY)], clusterers=["hangs"], members=200, time_cap=1)
    assert Path("runs/table-1/events.jsonl").read_text().count('"member"') == 1


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (3, {}, "at least 4 rows"),
        (20, {"clusters": 21}, "20 different rows"),
        (20, {"clusters": 0}, "--clusters takes"),
        (20, {"members": 2}, "each of 4 clusterers"),
        (20, {"time_cap": float("nan")}, "--time-cap takes"),
        (20, {"clusterers": ["kmean"]}, "Did you mean 'kmeans'"),
        (20, {"id": "key"}, "No column 'key'"),
        (20, {"drop": "x,y"}, "No column of the data frame is left"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(run, rows, options, message):
    with pytest.raises(UserError, match=message):
        run(blobs(rows)[0], **options)
    assert not Path("runs").exists()


def test_the_labels_never_overwrite_the_input(cli):
    blobs()[0].to_csv("data.csv", index=False)
    assert cli("cluster", "data.csv", "-o", "data.csv").code == 2
    assert list(pd.read_csv("data.csv")) == ["x", "y"]


@pytest.mark.slow
def test_from_a_messy_file_to_labels_a_picture_and_mlflow_runs(command):
    import mlflow

    table, groups = blobs()
    table["colour"] = np.array(["red", "green", "blue"])[groups]
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(100 * groups + table.index % 9, "D")
    table["code"], table["id"] = [f"{row:04}" for row in table.index], table.index
    table.loc[::25, "colour"] = table.loc[3, "x"] = None
    table.to_csv("shops.csv", sep=";", decimal=",", index=False)
    done = command("cluster", "shops.csv", "--id", "code", "--members", 8, "--jobs", 1, "--experiment", "shops")
    assert done.returncode == 0, done.stderr
    labels = pd.read_csv(io.StringIO(done.stdout), dtype={"code": str})
    assert list(labels) == ["code", "cluster", "stability"] and labels["code"].tolist() == table["code"].tolist()
    assert adjusted_rand_score(groups, labels["cluster"]) > 0.95
    assert "Left out 'id': it is an identifier" in done.stderr
    folder = Path("runs/shops-1")
    assert (folder / "labels.csv").read_text() == done.stdout
    assert (folder / "clusters.png").read_bytes().startswith(b"\x89PNG")
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["columns"] == {"x": "number", "y": "number", "colour": "category", "day": "date"}

    client = mlflow.MlflowClient(summary["mlflow"]["tracking_uri"])
    parent = client.get_run(summary["mlflow"]["run_id"])
    assert parent.info.status == "FINISHED" and parent.data.metrics["n_clusters"] == labels["cluster"].nunique()
    assert {"labels.csv", "clusters.png"} <= {one.path for one in client.list_artifacts(parent.info.run_id)}
    children = client.search_runs(
        [client.get_experiment_by_name("shops").experiment_id], "tags.workbench.kind='member'"
    )
    distances = [child.data.metrics["distance"] for child in children]
    assert len(children) == 8 and np.mean(distances) == pytest.approx(summary["distance"])
