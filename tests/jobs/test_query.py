import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from workbench import UserError
from workbench.jobs import query as querying
from workbench.jobs.query import run_query
from workbench.runs.run import open_run_model

pytestmark = pytest.mark.xdist_group("query")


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


@pytest.mark.parametrize("measure", ["kl", "vote_entropy"])
def test_the_chosen_rows_lie_near_the_boundary(model, measure):
    pool = rows(1000)
    chosen = run_query(model, pool, 20, measure)
    assert (chosen["a"] + chosen["b"]).abs().mean() < (pool["a"] + pool["b"]).abs().mean() / 3
    assert chosen["disagreement"].is_monotonic_decreasing and chosen["row"].nunique() == 20


@pytest.mark.parametrize("jitter", [0, 1e-4])
def test_copies_of_the_most_disputed_row_do_not_fill_the_batch(model, monkeypatch, jitter):
    monkeypatch.setattr(querying, "FEWEST_CANDIDATES", 100)
    pool = rows(300)
    copies = pool.iloc[[run_query(model, pool, 1)["row"].item() - 1] * 300] + jitter * rows(300, 5).to_numpy()
    chosen = run_query(model, pd.concat([pool, copies]), 10)
    assert (np.abs(chosen[["a", "b", "c"]] - copies.iloc[0]).max(axis=1) < 0.01).sum() == 1


def test_a_file_gives_the_same_rows_in_pieces_as_whole(model, monkeypatch):
    monkeypatch.setattr(querying, "FEWEST_CANDIDATES", 100)
    rows(1000).to_parquet("pool.parquet")
    whole = run_query(model, "pool.parquet", 10)
    monkeypatch.setattr(querying, "PIECE_CELLS", 500)
    pd.testing.assert_frame_equal(run_query(model, "pool.parquet", 10), whole)


def test_rows_that_have_a_label_are_skipped(model):
    with pytest.warns(UserWarning, match="only 3 rows"):
        assert set(run_query(model, rows(10).assign(side=["up"] * 7 + [None] * 3), 5)["row"]) == {8, 9, 10}
    with pytest.warns(UserWarning, match="already has a value"):
        assert len(run_query(model, rows(10).assign(side="up"), 5)) == 5


def test_one_row_can_be_chosen_from_one(model):
    assert run_query(model, rows(1), 1)["row"].tolist() == [1]


def test_one_members_fold_models_disagree_most_far_from_the_training_rows(search):
    table = rows(60, 0).assign(y=lambda table: table["a"] + np.random.default_rng(2).normal(0, 0.3, 60))
    model = open_run_model(search(table, target="y", learners="linear", trials=1).folder)
    pool = rows(200)
    pool.iloc[[7, 70]] = [[6, -6, 6], [-6, -6, -6]]
    assert set(run_query(model, pool, 2)["row"]) == {8, 71}


def test_what_cannot_be_answered_is_refused(model):
    member = model.graph.members[0]
    alone = replace(model, graph=replace(model.graph, members=[replace(member, fold_models=member.fold_models[:1])]))
    for arguments, message in [
        ((alone, rows(5), 1), "at least two fitted models"),
        ((model, rows(5), 0), "-n takes"),
        ((model, rows(5), 1, "variance"), "No measure 'variance' in a binary task"),
        ((model, rows(0), 1), "no rows"),
        ((model, rows(5).drop(columns="b"), 1), "lacks: 'b'"),
    ]:
        with pytest.raises(UserError, match=message):
            run_query(*arguments)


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
