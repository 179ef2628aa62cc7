import json
from dataclasses import dataclass, replace

import numpy as np
import pytest

from samples import table
from workbench.data.files.reading import read_sheet
from workbench.data.posing.heads import Classes, Quantiles, TwoClasses, Value, load_head
from workbench.model.folder import load_model, write_model
from workbench.portable.model import graph_of
from workbench.portable.verify import largest_difference


@dataclass(frozen=True)
class Percent(Value):
    """A head that the product does not know: it is fitted as a share, and shown in percent."""

    def saved(self):
        return super().saved() | {"is_percent": True}

    @classmethod
    def from_saved(cls, saved, is_logged):
        return cls(saved["name"]) if saved.get("is_percent") else None

    def to_fitting_scale(self, values):
        return values / 100

    def to_user_scale(self, values):
        return values * 100


def test_a_new_head_is_one_class(search, tmp_path):
    frame = table("regression")
    run = search(frame, learners="linear", trials=1)
    write_model(replace(load_model(run.folder / "model"), target=Percent("outcome")), tmp_path / "percent")
    model = load_model(tmp_path / "percent")
    assert np.allclose(model.predict(read_sheet(frame))["outcome"], 100 * run.predict(frame))
    assert largest_difference(model, graph_of(model), model.typed(read_sheet(frame)), 100.0) < 1e-6


@pytest.mark.parametrize(
    ("head", "columns"),
    [
        (TwoClasses("y", ["z", "a"]), ["proba_a", "proba_z"]),
        (Classes("y", [1, 2, 10]), ["proba_1", "proba_2", "proba_10"]),
        (Value("y", is_logged=True), ["prediction"]),
        (Quantiles("y", [0.1, 0.9], is_logged=True), ["y_q0.1", "y_q0.9"]),
    ],
)
def test_a_head_reads_back_what_it_writes(head, columns):
    assert load_head(json.loads(json.dumps(head.saved())), head.is_logged) == head
    outputs = np.random.default_rng(0).dirichlet(np.ones(head.n_outputs), 5)
    written = head.output_columns(outputs)
    assert list(written) == columns
    headers = head.outputs_among(columns) or columns
    values = np.column_stack([written[header] for header in headers])
    assert head.outputs_from(values, headers, "a file") == pytest.approx(outputs)
