import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from workbench import UserError
from workbench.clustering.batch import varied_batch
from workbench.model.committee import disagreement
from workbench.workflows import query as querying
from workbench.workflows.query import query
from workbench.workflows.run import open_run_model

pytestmark = pytest.mark.xdist_group("query")

EXAMPLE = Path(__file__).parents[1] / "examples/query.py"


def rows(count, seed=1):
    return pd.DataFrame(np.random.default_rng(seed).uniform(-1, 1, (count, 3)).round(4), columns=["a", "b", "c"])


@pytest.fixture(scope="module")
def folder(search, tmp_path_factory):
    table = rows(150, 0)
    table["side"] = np.where(table["a"] + table["b"] > np.random.default_rng(2).normal(0, 0.1, 150), "up", "down")
    return search(table, target="side", out=tmp_path_factory.mktemp("query") / "run").folder


@pytest.fixture(scope="module")
def model(folder):
    return open_run_model(folder)


def test_the_measures_follow_their_definitions():
    outputs, weights = np.array([[[0.9, 0.1, 0]], [[0.6, 0.4, 0]], [[0.2, 0.8, 0]]]), np.array([0.5, 0.25, 0.25])
    divergence = weights @ [entropy(one[0], [0.65, 0.35, 0]) for one in outputs]
    assert disagreement(outputs, weights, "kl") == pytest.approx([divergence])
    assert disagreement(outputs, weights, "vote_entropy") == pytest.approx([entropy([0.75, 0.25])], abs=1e-5)
    assert disagreement(np.array([[[1.0]], [[1.0]], [[5.0]]]), weights, "variance") == pytest.approx([3])


@pytest.mark.parametrize("measure", ["kl", "vote_entropy"])
def test_shared_doubt_is_not_disagreement(measure):
    assert disagreement(np.full((2, 1, 2), [0.51, 0.49]), np.array([0.5, 0.5]), measure) == pytest.approx([0])


def test_a_near_duplicate_comes_after_even_a_worthless_row():
    points = np.array([[0.0], [0.001], [1.0], [2.0]])
    assert varied_batch(points, np.array([9, 8, 1, 0]), 9).tolist() == [0, 2, 3, 1]


@pytest.mark.parametrize("measure", ["kl", "vote_entropy"])
def test_the_chosen_rows_lie_near_the_boundary(model, measure):
    pool = rows(1000)
    chosen = query(model, pool, 20, measure)
    assert (chosen["a"] + chosen["b"]).abs().mean() < (pool["a"] + pool["b"]).abs().mean() / 3
    assert chosen["disagreement"].is_monotonic_decreasing and chosen["row"].nunique() == 20


@pytest.mark.parametrize("jitter", [0, 1e-4])
def test_copies_of_the_most_disputed_row_do_not_fill_the_batch(model, monkeypatch, jitter):
    monkeypatch.setattr(querying, "FEWEST_CANDIDATES", 100)
    pool = rows(300)
    copies = pool.iloc[[query(model, pool, 1)["row"][0] - 1] * 300] + jitter * rows(300, 5).to_numpy()
    chosen = query(model, pd.concat([pool, copies]), 10)
    assert (np.abs(chosen[["a", "b", "c"]] - copies.iloc[0]).max(axis=1) < 0.01).sum() == 1


def test_a_file_gives_the_same_rows_in_pieces_as_whole(model, monkeypatch):
    monkeypatch.setattr(querying, "FEWEST_CANDIDATES", 100)
    rows(1000).to_parquet("pool.parquet")
    whole = query(model, "pool.parquet", 10)
    monkeypatch.setattr(querying, "PIECE_CELLS", 500)
    pd.testing.assert_frame_equal(query(model, "pool.parquet", 10), whole)


def test_rows_that_have_a_label_are_skipped(model):
    with pytest.warns(UserWarning, match="only 3 rows"):
        assert set(query(model, rows(10).assign(side=["up"] * 7 + [None] * 3), 5)["row"]) == {8, 9, 10}
    with pytest.warns(UserWarning, match="already has a value"):
        assert len(query(model, rows(10).assign(side="up"), 5)) == 5


def test_one_row_can_be_chosen_from_one(model):
    assert query(model, rows(1), 1)["row"].tolist() == [1]


def test_one_members_fold_models_disagree_most_far_from_the_training_rows(search):
    table = rows(60, 0).assign(y=lambda table: table["a"] + np.random.default_rng(2).normal(0, 0.3, 60))
    model = open_run_model(search(table, target="y", learners="linear", trials=1).folder)
    pool = rows(200)
    pool.iloc[[7, 70]] = [[6, -6, 6], [-6, -6, -6]]
    assert set(query(model, pool, 2)["row"]) == {8, 71}


def test_what_cannot_be_answered_is_refused(model):
    member = model.graph.members[0]
    alone = replace(model, graph=replace(model.graph, members=[replace(member, parts=member.parts[:1])]))
    for arguments, message in [
        ((alone, rows(5), 1), "at least two fitted models"),
        ((model, rows(5), 0), "-n takes"),
        ((model, rows(5), 1, "variance"), "No measure 'variance' in a binary task"),
        ((model, rows(0), 1), "no rows"),
        ((model, rows(5).drop(columns="b"), 1), "lacks: 'b'"),
    ]:
        with pytest.raises(UserError, match=message):
            query(*arguments)


def test_the_command_writes_the_cells_as_they_were(cli, folder):
    pool = rows(60).map("{:.5f}".format).assign(row=[f"{number:03}" for number in range(60)], note='NA, "né"')
    pool.to_csv("pool.csv", sep=";", index=False)
    done = cli("query", folder, "pool.csv", "-n", 7)
    chosen = pd.read_csv(io.StringIO(done.out), dtype=str, keep_default_na=False)
    assert done.code == 0 and list(chosen) == ["row_", "disagreement", *pool] and len(chosen) == 7
    assert chosen[list(pool)].values.tolist() == pool.iloc[chosen["row_"].astype(int) - 1].values.tolist()
    assert cli("query", folder, "pool.csv", "-n", 7, "-o", "next.csv").code == 0
    assert Path("next.csv").read_text(encoding="utf-8") == done.out
    assert cli("query", folder, "pool.csv", "-o", "pool.csv").code == 2


@pytest.mark.slow
def test_the_example_runs():
    flags = ["--learners", "linear", "--combiners", "mean", "--jobs", "1"]
    printed = subprocess.run([sys.executable, EXAMPLE, *flags], stdout=subprocess.PIPE, text=True, check=True).stdout
    assert printed.endswith("That makes 60 labels.\n")
