"""Submissions, blending again, and predictions made elsewhere."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import workbench
from samples import ROOT, table
from workbench import UserError
from workbench.jobs.blend import run_blend
from workbench.jobs.export import run_export
from workbench.store.pool import Pool

pytestmark = pytest.mark.slow


def write_files(kind="binary"):
    """The target is neither last nor called by a usual name. It gives the test rows' targets, by id."""
    train, test = (table(kind, rows, seed) for rows, seed in ((240, 0), (60, 1)))
    train.insert(0, "Id", np.arange(240) + 1000)
    test.insert(0, "Id", [f"{number:04}" for number in range(60)])
    train[["Id", "outcome", "size", "colour", "noise"]].to_csv("train.csv", index=False)
    test.drop(columns="outcome").to_csv("test.csv", index=False)
    return test.set_index("Id")["outcome"]


def write_sample(truth, **columns):
    sample = pd.DataFrame({"Id": truth.index[::-1], **columns})
    sample.to_csv("sample.csv", index=False)
    return sample


def read(path):
    return pd.read_csv(path, dtype={"Id": str})


@pytest.fixture
def blend(runtime):
    def run(*folders, add=(), **options):
        return run_blend(list(map(Path, folders)), add, {"tracking": False} | options, runtime)

    return run


def test_the_target_is_the_column_that_the_test_file_lacks(search):
    truth = write_files()
    run = search("train.csv", test="test.csv")
    submission = read(run.folder / "submission.csv")
    assert list(submission) == ["Id", "outcome"]
    assert list(submission["Id"]) == list(truth.index)
    assert (submission["outcome"] == truth.to_numpy()).mean() > 0.85


@pytest.mark.parametrize(
    ("options", "is_probability"),
    [
        ({}, False),
        ({"metric": "roc_auc"}, True),
        ({"metric": "roc_auc", "submit": "labels"}, False),
        ({"submit": "probabilities"}, True),
    ],
)
def test_it_copies_the_sample_and_the_metric_decides_what_fills_it(search, options, is_probability):
    truth = write_files()
    sample = write_sample(truth, Answer=0)
    submission = read(search("train.csv", test="test.csv", like="sample.csv", **options).folder / "submission.csv")
    assert list(submission) == ["Id", "Answer"]
    assert submission["Id"].equals(sample["Id"])
    says_yes = submission["Answer"] > 0.5 if is_probability else submission["Answer"] == "yes"
    assert (says_yes == (truth[submission["Id"]] == "yes").to_numpy()).mean() > 0.85


def test_class_columns_go_by_header_and_predict_writes_the_same(search, cli):
    truth = write_files("multiclass")
    write_sample(truth, Class_middle=0, Class_low=0, Class_high=0)
    run = search("train.csv", test="test.csv", like="sample.csv", metric="log_loss")
    submission = read(run.folder / "submission.csv").set_index("Id")
    assert (submission.idxmax(axis=1) == "Class_" + truth[submission.index]).mean() > 0.75
    assert (
        cli("predict", run.folder, "test.csv", "--like", "sample.csv").out
        == (run.folder / "submission.csv").read_text()
    )


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda sample: sample.assign(Id=sample["Id"] + "x"), "test.csv lacks 60 of the rows"),
        (lambda sample: sample.assign(second=0), "Cannot fill"),
        (lambda sample: sample.rename(columns={"Id": "key"}).head(5), "shares no id column"),
        (lambda sample: sample, "--submit labels"),
    ],
)
def test_a_sample_that_cannot_be_filled_is_refused_before_training(search, change, expected):
    change(write_sample(write_files("multiclass"), outcome=0)).to_csv("sample.csv", index=False)
    with pytest.raises(UserError, match=expected):
        search("train.csv", test="test.csv", like="sample.csv", metric="log_loss")
    assert not Path("runs").exists()


def test_it_blends_one_run_anew_and_leaves_that_alone(search, cli):
    run = search(table(), out="first")
    before = {path: path.read_bytes() for path in run.folder.rglob("*") if path.is_file()}
    done = cli(
        "blend", "first", "--combiners", "median", "--metric", "roc_auc", "--no-tracking", "--json", "--out", "new"
    )
    summary = json.loads(done.out)
    assert (summary["combiners"], summary["metric"], summary["trained"]) == (
        ["median"],
        "roc_auc",
        run.summary["trained"],
    )
    assert before == {path: path.read_bytes() for path in run.folder.rglob("*") if path.is_file()}
    shutil.rmtree("first")
    assert workbench.load("new").evaluate(table(seed=1)) > 0.95


def test_runs_with_other_features_and_equal_names_join(search, blend):
    frame = table("regression")
    one = search(frame, drop=["size"], learners="linear", trials=1)
    other = search(frame, drop=["colour"], learners="linear", trials=1)
    joined = blend(one.folder, other.folder, combiners="mean")
    assert joined.summary["trained"] == {"linear": 2}
    np.testing.assert_allclose(joined.predict(frame), (one.predict(frame) + other.predict(frame)) / 2, rtol=1e-3)


@pytest.mark.parametrize("kind", ["binary", "regression"])
def test_runs_with_five_folds_and_ten_join(search, blend, kind):
    frame = table(kind)
    five, ten = (search(frame, learners="linear", trials=1, folds=count, time=60) for count in (5, None))
    joined = blend(five.folder, ten.folder, combiners="mean")
    assert joined.summary["trained"] == {"linear": 2}
    coarse, fine = (workbench.export(run)["folds"]["fold"] for run in (five, joined))
    assert fine.nunique() == 10 and (fine % 5 == coarse).all()
    own, pool = Pool(five.folder).fold_models("linear-1"), Pool(joined.folder)
    assert pool.fold_models("linear-1") == own * 2  # so each fold is explained by a model that has not seen it
    assert blend(ten.folder, add={"coarse": workbench.export(five)["oof/model"]}).summary["trained"]["coarse"] == 1


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (table(), {"seed": 1}, "different folds"),
        (table(), {"folds": 7}, "different folds"),
        (table().iloc[::-1], {}, "different rows"),
    ],
)
def test_runs_that_do_not_match_are_refused(search, blend, data, options, expected):
    with pytest.raises(UserError, match=expected):
        blend(search(table()).folder, search(data, **options).folder)


def test_a_run_in_the_first_format_can_be_blended(blend):
    shutil.copytree(ROOT / "tests/fixtures/format_1", "old")
    assert blend("old/run", combiners="mean").evaluate("old/data.csv") > 0.9


@pytest.fixture
def outsider(search, executor):
    """A run that cannot see `colour`, and the exported predictions of one that can."""
    truth = write_files("regression")
    search("train.csv", target="outcome", drop=["colour"], out="run")
    better = search("train.csv", target="outcome", learners="linear", trials=1)
    assert list(run_export(better.folder, Path("theirs"), executor)) == ["folds", "oof/model", "oof/linear-1"]
    pd.DataFrame({"Id": truth.index, "guess": better.predict("test.csv")}).iloc[::-1].to_csv("deep.csv", index=False)
    return truth, pd.read_csv("theirs/oof/model.csv")


def test_outside_predictions_join_by_id_and_yield_a_submission(outsider, blend, cli):
    truth, out_of_fold = outsider
    assert list(out_of_fold) == ["row", "Id", "fold", "prediction"]
    out_of_fold.drop(columns="row").sample(frac=1, random_state=0).to_csv("oof.csv", index=False)
    run = blend("run", add=["deep=oof.csv,deep.csv"], test="test.csv")
    assert run.summary["members"][0]["name"] == "deep"
    assert [warning for warning in run.summary["warnings"] if "could not" in warning] == []
    submission = read(run.folder / "submission.csv")
    assert np.abs(submission["outcome"] - truth.to_numpy()).mean() < 0.45

    refused = cli("predict", run.folder, "test.csv")
    assert (refused.code, refused.out) == (2, "")
    assert "--add deep=FILE" in refused.err
    given = cli("predict", run.folder, "test.csv", "--add", "deep=deep.csv", "--id", "Id")
    pd.testing.assert_frame_equal(read(io.StringIO(given.out)), submission)


def test_outside_predictions_that_do_not_fit_are_refused_or_doubted(outsider, blend):
    _, out_of_fold = outsider
    y = pd.read_csv("train.csv")["outcome"]
    for changed, expected in [
        (out_of_fold.iloc[1:], "rows do not match"),
        (out_of_fold[["prediction"]].iloc[1:], "rows do not match"),
        (out_of_fold.assign(outcome=y)[["outcome", "prediction"]].iloc[::-1], "rows do not match"),
        (out_of_fold.assign(fold=np.arange(240) % 3), "different folds"),
        (out_of_fold.assign(prediction=np.nan), "no number"),
        (out_of_fold.assign(second=1.5), "one column"),
    ]:
        changed.to_csv("oof.csv", index=False)
        with pytest.raises(UserError, match=expected):
            blend("run", add=["deep=oof.csv"])
    for values, expected in [(y + 0.01, "look in-sample"), (y[::-1], "no better than a constant")]:
        pd.DataFrame({"prediction": values}).to_csv("oof.csv", index=False)
        assert any(expected in warning for warning in blend("run", add=["deep=oof.csv"]).summary["warnings"])


@pytest.mark.filterwarnings("error")
def test_two_recommenders_are_matched_by_user_and_item(search, blend):
    generator = np.random.default_rng(0)
    ratings = pd.MultiIndex.from_product([range(20), range(15)], names=["user", "item"]).to_frame(index=False)
    ratings = ratings.assign(rating=generator.normal(3, 1, 300)).sample(frac=1, random_state=0)
    train, test = ratings[:240], ratings[240:]
    search(train, test=test[["user", "item"]], learners="linear", trials=1, out="run")
    for name in "ab":
        for part, rows in {"oof": train, "test": test}.items():
            guesses = rows.assign(guess=rows["rating"] + generator.normal(0, 0.4, len(rows))).drop(columns="rating")
            guesses.sort_values(["user", "item"]).to_csv(f"{name}_{part}.csv", index=False)
    run = blend("run", add=["a=a_oof.csv,a_test.csv", "b=b_oof.csv,b_test.csv"], test=test[["user", "item"]])
    assert np.std(pd.read_csv(run.folder / "submission.csv")["rating"] - test["rating"].to_numpy()) < 0.35
    pd.read_csv("a_test.csv").eval("guess = guess * 10").to_csv("a_test.csv", index=False)
    scaled = blend("run", add=["a=a_oof.csv,a_test.csv"], test=test[["user", "item"]])
    assert any("on one scale" in warning for warning in scaled.summary["warnings"])


def test_exported_probabilities_come_back_as_they_were(search, blend, executor):
    run = search(table("multiclass"), learners="linear", trials=1)
    run_export(run.folder, Path("out"), executor)
    board = blend(run.folder, add=["copy=out/oof/linear-1.csv"]).leaderboard.set_index("name")
    assert board["loss"]["copy"] == pytest.approx(board["loss"]["linear-1"], rel=1e-4)
