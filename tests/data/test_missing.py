"""Values that stand for a blank."""

import numpy as np
import pandas as pd
import pytest

import workbench
from samples import table
from saving import trained, typed
from workbench.data.suspicions import suspicions

FRAME = table("regression")


def with_value(column, value, rows):
    frame = FRAME.copy()
    frame.loc[rows, column] = value
    return frame


@pytest.mark.parametrize(
    ("column", "value", "rows", "said"),
    [
        (
            "outcome",
            -999,
            range(0, 240, 20),
            "The target 'outcome' has -999, far from its other values, in 12 rows (1, 21",
        ),
        ("size", 9999, [4, 6], "Column 'size' has 9999, far from its other values, in 2 rows (5, 7)"),
        ("outcome", 1e9, [17], "has 1000000000, far from its other values, in 1 row (18)"),
    ],
)
def test_a_suspect_is_named_with_its_rows_and_a_flag_that_removes_it(column, value, rows, said):
    frame = with_value(column, value, list(rows))
    (warning,) = suspicions(trained(frame))
    assert said in warning
    dataset = trained(frame, missing=[warning.rpartition("--missing ")[2].removesuffix(".")])
    assert suspicions(dataset) == []
    assert len(dataset.table["size"].dropna()) == 240 - len(rows)


def test_a_negative_code_stands_out_among_amounts_of_any_size():
    frame = FRAME.assign(income=np.where(FRAME.index % 20, np.linspace(1e3, 1e5, 240), -99))
    assert "'income' has -99" in suspicions(trained(frame, target="outcome"))[0]


def test_long_tails_ratings_and_true_nines_are_no_suspects():
    generator = np.random.default_rng(0)
    others = {"amount": generator.lognormal(0, 2, 240), "rating": generator.integers(-1, 4, 240)}
    frame = FRAME.assign(**others, score=generator.integers(60, 100, 240), price=np.resize([9.99, 19.99, 99.99], 240))
    assert suspicions(trained(frame, target="outcome")) == []


def test_minus_one_is_suspect_only_far_from_the_rest():
    frame = with_value("size", 0, [3])
    for level, count in ((100, 1), (0, 0)):
        marked = frame.assign(size=(frame["size"] + level).mask(frame.index == 3, -1))
        assert len(suspicions(trained(marked))) == count


def test_the_model_blanks_them_in_new_rows_however_they_are_written():
    dataset = trained(with_value("size", -999, [3]), missing=["-999", "COLOUR=blue"])
    new, warnings = typed(dataset, "size,colour,noise\n-999.0,blue,1\n2,red,-9.99e2\n")
    assert (new.isna().to_numpy().tolist(), warnings) == ([[True, True, False], [False, False, True]], [])


def test_a_search_learns_and_is_scored_without_them(search):
    frame = with_value("outcome", -999, list(range(0, 240, 20)))
    run = workbench.load(search(frame, missing={"outcome": -999}, learners="linear", trials=1).folder)
    with pytest.warns(UserWarning, match="Left out 12 rows"):
        assert run.evaluate(frame) == pytest.approx(0.4, abs=0.05)
    assert "--missing outcome=-999" in run.summary["command"]
    assert pd.notna(run.predict(frame)).all()
