import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from samples import table
from workbench import UserError
from workbench.data.dataset import read_dataset
from workbench.data.splits import make_folds, make_holdout

CLEAN = table("regression", rows=60).replace("red", "rød")
TEXT = CLEAN.to_csv(index=False)
VARIANTS = {
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=",").encode(),
    "tabs": CLEAN.to_csv(index=False, sep="\t").encode(),
    "byte order mark": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "Windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "gzip": gzip.compress(TEXT.encode()),
    "title": f"Sales report,,,\n\n{TEXT}".encode(),
    "padding": TEXT.replace(",", " , ").encode(),
    "trailing separator": TEXT.replace("\n", ",\n").encode(),
    "saved index": CLEAN.to_csv().encode(),
    "question marks": CLEAN.to_csv(index=False, na_rep="?").encode(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_as_a_clean_one(variant):
    Path("data.csv").write_bytes(VARIANTS[variant])
    read, clean = read_dataset("data.csv"), read_dataset(CLEAN)
    pd.testing.assert_frame_equal(read.table, clean.table)
    assert read.y == pytest.approx(clean.y)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CLEAN.to_csv(index=False, header=False), "no header"),
        (TEXT.replace("noise", "size"), "more than one column called 'size'"),
        (TEXT + "1,2,3,4,5,6\n", "has 6 cells, but the header has 4"),
        (TEXT.replace("blue", "bl\0ue"), "holds a NUL character"),
    ],
    ids=["no header", "repeated name", "long row", "NUL"],
)
def test_an_unclear_file_is_refused_with_the_cause(text, expected):
    Path("data.csv").write_text(text)
    with pytest.raises(UserError, match=expected):
        read_dataset("data.csv")


def test_a_usual_name_beats_the_last_column():
    assert read_dataset(table().rename(columns={"colour": "Label"})).target.name == "Label"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([0, 1], "binary"),
        ([1, 2, 3], "multiclass"),
        (["a", "b", "c"], "multiclass"),
        (range(100, 4100, 100), "regression"),
    ],
)
def test_the_task_comes_from_the_targets_values(values, kind):
    assert read_dataset(table().assign(outcome=np.resize(list(values), 240))).target.kind == kind


@pytest.mark.parametrize(("values", "positive"), [(["yes", "yes", "no"], "yes"), (["cat", "dog", "dog"], "cat")])
def test_the_positive_class_reads_as_true_or_else_is_the_rarer(values, positive):
    assert read_dataset(table().assign(outcome=np.resize(values, 240))).target.classes[-1] == positive


def test_codes_and_na_stay_categories():
    table().assign(code=np.resize(["007", "010"], 240), colour=np.resize(["NA", "EU", "None"], 240)).to_csv("data.csv")
    typed = read_dataset("data.csv", target="outcome").table
    assert set(typed["code"]) == {"007", "010"}
    assert set(typed["colour"]) == {"NA", "EU", "None"}


def test_splits_share_out_every_class():
    y = np.repeat([0, 1, 2], [100, 50, 10])
    folds = make_folds(y, 5, seed=0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(160))
    for train, test in [*folds, make_holdout(y, 0.2, seed=0)]:
        assert np.bincount(y[test]).tolist() == [20, 10, 2]
        assert sorted([*train, *test]) == list(range(160))
