"""A damaged member costs that member, and is named."""

import json
import shutil
from pathlib import Path

import pytest

import workbench
from samples import table
from workbench import UserError
from workbench.jobs.blend import run_blend
from workbench.jobs.export import run_export
from workbench.jobs.report import run_report

pytestmark = pytest.mark.xdist_group("damage")
FILES = ["1.pkl", "predictions.npy", "member.json"]


@pytest.fixture(scope="module")
def whole(search, tmp_path_factory):
    return search(table(), combiners="mean", out=tmp_path_factory.mktemp("damage")).folder


def damaged(whole, file):
    shutil.copytree(whole, "run")
    path = Path("run/pool/members/lightgbm-2", file)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return Path("run")


@pytest.mark.slow
@pytest.mark.parametrize("file", [*FILES, "0.pkl of format 1"])
def test_a_blend_leaves_it_out(whole, runtime, file):
    run = damaged(whole, file.split()[0])
    if "format 1" in file:
        for path in run.glob("pool/members/*/member.json"):
            path.write_text(json.dumps(json.loads(path.read_text()) | {"checksums": {}}))
    blended = run_blend([run], None, {"tracking": False}, runtime)
    assert [one["name"] for one in blended.summary["members"]] == ["linear-1"]
    assert "The member lightgbm-2 is left out" in blended.summary["warnings"][0]
    assert blended.evaluate(table(seed=1)) > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("file", FILES)
def test_a_resumed_search_and_an_export_go_on_without_it(whole, search, executor, file):
    run = damaged(whole, file)
    with pytest.warns(UserWarning, match="lightgbm-2"):
        assert list(run_export(run, None, executor)) == ["folds", "oof/model", "oof/linear-1"]
    resumed = search(table(), combiners="mean", out=run, resume=True, trials=1)
    assert "lightgbm-2 is left out" in resumed.summary["warnings"][0]
    assert resumed.evaluate(table(seed=1)) > 0.85


@pytest.mark.slow
def test_the_report_names_it(whole, executor):
    with pytest.warns(UserWarning, match="lightgbm-2"):
        page = run_report(damaged(whole, "predictions.npy"), executor)
    assert "lightgbm-2 is left out" in page.read_text("utf-8")


def test_it_cannot_predict_alone_and_damaged_rows_are_named(whole, runtime):
    run = damaged(whole, "1.pkl")
    with pytest.raises(UserError, match=r"1\.pkl is damaged"):
        workbench.load(run).predict(table(), member="lightgbm-2")
    for file in ("rows.npz", "table.parquet"):
        (run / "pool" / file).write_bytes(b"PK")
        with pytest.raises(UserError, match=f"{file} is damaged"):
            run_blend([run], None, {"tracking": False}, runtime)
