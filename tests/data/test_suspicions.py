"""The warning of a column that gives the target away comes when it should, and only then."""

import numpy as np
import pytest

from samples import EXAMPLE, table
from saving import trained
from workbench.data.posing.suspicions import suspicions


def warned(frame, **flags):
    return suspicions(trained(frame, target="outcome", **flags))


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_an_ordinary_table_raises_none(kind):
    assert warned(table(kind)) == []
    assert warned(table(kind).sort_values("outcome")) == []


def test_the_example_raises_none():
    assert suspicions(trained(EXAMPLE)) == []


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
