"""Warnings that the score will be too good: each comes when it should, and only then."""

import numpy as np
import pandas as pd
import pytest

from samples import EXAMPLE, table
from saving import trained
from workbench.data.suspicions import suspicions

VISITS = np.arange(240) // 4


def warned(frame, **flags):
    return suspicions(trained(frame, target="outcome", **flags))


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_an_ordinary_table_raises_none(kind):
    assert warned(table(kind)) == []
    assert warned(table(kind).sort_values("outcome")) == []


def test_the_example_raises_none():
    assert suspicions(trained(EXAMPLE)) == []


@pytest.mark.parametrize(
    ("name", "values", "flag"),
    [
        ("patient_id", VISITS, "patient_id"),
        ("CustomerID", VISITS, "CustomerID"),
        ("subject#", VISITS, "'subject#'"),
        ("seen by", [f"P{number:03}" for number in VISITS], "'seen by'"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_repeating_identifier_asks_for_groups(name, values, flag):
    frame = table().assign(**{name: values})
    (warning,) = warned(frame)
    assert f"--group-by {flag}." in warning.replace('"', "'")  # as Windows quotes
    assert warned(frame, group_by=name) == []


@pytest.mark.parametrize("name", ["uv_index", "key", "paid", "humid", "users"])
def test_a_name_that_only_resembles_an_identifier_passes(name):
    assert warned(table().assign(**{name: VISITS})) == []


def test_dates_ask_for_time_order():
    frame = table().assign(day=pd.date_range("2024", periods=240))
    (warning,) = warned(frame)
    assert "--order-by day." in warning
    assert warned(frame, order_by="day") == []


def test_copied_rows_are_counted():
    (warning,) = warned(pd.concat([table(), table()[:80]]))
    assert warning.startswith("25% of the rows repeat")


def test_rows_that_repeat_by_chance_or_only_in_part_pass():
    coarse = table().assign(size=lambda frame: frame["size"].round(), noise=np.arange(240) % 2)
    assert warned(coarse) == []
    alike = pd.DataFrame(np.repeat(np.random.default_rng(0).random((60, 40)), 4, axis=0))
    assert warned(pd.concat([alike, table()], axis="columns")) == []


@pytest.mark.parametrize(
    ("kind", "leak"),
    [
        ("binary", lambda y: y.map({"yes": "closed", "no": "open"})),
        ("binary", lambda y: np.where(y == "yes", np.linspace(0, 1, len(y)), np.nan)),
        ("multiclass", lambda y: y.map({"low": 5, "middle": 1, "high": 3}) + np.linspace(0, 1, len(y))),
        ("regression", lambda y: np.exp(y)),
    ],
    ids=["renamed", "filled in afterwards", "numbered", "transformed"],
)
def test_a_column_that_gives_the_target_away_is_named(kind, leak):
    frame = table(kind)
    (warning,) = warned(frame.assign(status=leak(frame["outcome"])))
    assert warning.startswith("'status' alone predicts")
    assert "--drop status." in warning


def test_a_rare_class_neither_hides_a_leak_nor_fakes_one():
    frame = table(rows=30_000).drop(columns="colour").assign(outcome=np.arange(30_000) % 2000 == 0)
    assert warned(frame) == []
    assert "'refund' alone" in warned(frame.assign(refund=frame["outcome"] * 5.0))[0]
