import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from workbench import UserError, query
from workbench.jobs import query as querying
from workbench.jobs.query import run_query
from workbench.runs.opening import open_run_model, with_fold_models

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
    return with_fold_models(open_run_model(folder), folder)


@pytest.mark.parametrize("measure", ["kl", "vote_entropy"])
def test_the_chosen_rows_lie_near_the_boundary(model, measure):
    pool = rows(1000)
    chosen = run_query(model, pool, 20, measure)
    assert (chosen["a"] + chosen["b"]).abs().mean() < (pool["a"] + pool["b"]).abs().mean() / 3
    assert chosen["disagreement"].is_monotonic_decreasing and chosen["row"].nunique() == 20


def test_rows_that_predict_refuses_are_refused(model):
    with pytest.raises(UserError, match="relies on 'a', which is no number"):
        run_query(model, rows(50).assign(a="high"), 5)
    with pytest.warns(UserWarning, match="Column 'c'"):
        assert len(run_query(model, rows(50).assign(c="high"), 5)) == 5


def test_a_frames_row_of_questions_is_not_chosen_and_shifts_no_other(model):
    pool = rows(50)
    survey = pd.concat([pd.DataFrame({"a": "Far?", "b": "Near?", "c": "Why?"}, [-1]), pool])
    with pytest.warns(UserWarning, match="Left out the first row"):
        assert run_query(model, survey, 5).index.tolist() == run_query(model, pool, 5).index.tolist()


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
    folder = search(table, target="y", learners="linear", trials=1).folder
    model = with_fold_models(open_run_model(folder), folder)
    pool = rows(200)
    pool.iloc[[7, 70]] = [[6, -6, 6], [-6, -6, -6]]
    assert set(run_query(model, pool, 10)["row"].head(2)) == {8, 71}


def test_a_model_whose_fits_are_copies_needs_its_run(search):
    table = rows(150, 0).assign(side=lambda table: table["a"] + np.random.default_rng(2).normal(0, 0.2, 150) > 0)
    run = search(table, target="side", learners="linear", trials=1)
    assert query(run, rows(500), 10)["a"].abs().mean() < 0.25
    with pytest.raises(UserError, match="Give the folder of a run"):
        query(run.folder / "model", rows(500), 10)


@pytest.fixture(scope="module")
def left_half(search, tmp_path_factory):
    """A regression whose labels are all where `a` is negative."""
    table = rows(300, 0).query("a < 0")
    table["y"] = table.sum(axis=1) + np.random.default_rng(2).normal(0, 0.3, len(table))
    return table, search(table, target="y", learners="linear", trials=1, out=tmp_path_factory.mktemp("half") / "run")


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_values_are_asked_for_away_from_the_labelled_rows(left_half):
    table, run = left_half
    alone = shutil.copytree(run.folder / "model", "alone")
    for chosen in (query(run, rows(600), 12), query(alone, pd.concat([table, rows(600)]), 12)):
        assert (chosen["a"] > 0).all() and chosen["disagreement"].is_monotonic_decreasing
        assert chosen.groupby([chosen["b"] > 0, chosen["c"] > 0]).ngroups == 4
    assert (query(alone, rows(600), 12)["a"] < 0).any()


def test_copies_come_last_among_values_even_if_all_were_trained_on(left_half):
    table, run = left_half
    pool = table.drop(columns="y").iloc[[0] * 50 + [1, 2, 3, 4]]
    assert query(run, pool, 5)["a"].nunique() == 5
    assert query(run, pool, 54)["row"].nunique() == 54
    assert len(query(run, pool.head(1), 1)) == 1


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_values_are_the_same_in_pieces_as_whole(left_half, monkeypatch):
    table, run = left_half
    monkeypatch.setattr(querying, "FEWEST_CANDIDATES", 100)
    pd.concat([rows(1000), table]).to_parquet("pool.parquet", index=False)
    whole = query(run, "pool.parquet", 10)
    monkeypatch.setattr(querying, "PIECE_CELLS", 500)
    pd.testing.assert_frame_equal(query(run, "pool.parquet", 10), whole)


def test_values_are_asked_for_among_dates_text_and_unseen_categories(search):
    def varied(count, seed):
        generator = np.random.default_rng(seed)
        words = generator.choice([f"word{number}" for number in range(50)], (count, 8))
        days = pd.Timestamp("2024-01-01") + pd.to_timedelta(generator.integers(300, size=count), unit="D")
        shops = generator.choice(["x", "y", f"z{seed}"], count)
        return rows(count, seed).assign(notes=list(map(" ".join, words)), day=days, shop=shops)

    run = search(varied(120, 0).eval("y = a + b"), target="y", learners="linear", trials=1, quantiles=[0.1, 0.9])
    with pytest.warns(UserWarning, match="shop"):
        assert query(run, varied(200, 1), 10)["row"].nunique() == 10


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
