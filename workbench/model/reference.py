"""What a model keeps of its training rows: a few of them for reasons, and histograms for drift."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench.data.cells import TEXT
from workbench.data.drift import Histogram, histograms_of
from workbench.data.problem import Problem
from workbench.data.sampling import sample
from workbench.data.schema import Schema

BACKGROUND_ROWS = 20
CANDIDATES = 2000
MATCHED_COLUMNS = 100
MATCHED_LEVELS = 8
PASSES = 3


@dataclass(frozen=True)
class Reference:
    saved: bytes = field(repr=False)  # JSON, which predicting never has to parse

    @cached_property
    def details(self) -> dict[str, Any]:
        return json.loads(self.saved)

    @property
    def histograms(self) -> dict[str, Histogram]:
        return {name: Histogram(**one) for name, one in self.details["histograms"].items()}

    def background(self, schema: Schema) -> pd.DataFrame:
        """Typed rows that stand for all the training rows."""
        cells, dtypes = self.details["background"], {"category": TEXT, "text": TEXT, "date": "datetime64[us]"}
        typed = {one.name: pd.Series(cells[one.name], dtype=dtypes.get(one.kind, float)) for one in schema.columns}
        typed |= {one.name: one.read(typed[one.name].fillna("")) for one in schema.columns if one.kind == "category"}
        return pd.DataFrame(typed)


def reference_for(problem: Problem, predictions: np.ndarray, order_by: str | None) -> Reference:
    """A worker's job, given the scored rows' predictions."""
    return reference_of(problem.table, problem.y, problem.scored, predictions, order_by)


def reference_of(
    table: pd.DataFrame, y: np.ndarray, rows: np.ndarray, predictions: np.ndarray, order_by: str | None
) -> Reference:
    """`predictions` are for these `rows` of the table."""
    background = table.take(typical_rows(table, rows, predictions, BACKGROUND_ROWS))
    details = {
        "background": {name: _as_json(cells) for name, cells in background.items()},
        "histograms": {name: asdict(one) for name, one in histograms_of(table).items()},
        "order_by": order_by,
        "predictions": {
            "rows": len(rows),
            "means": predictions.mean(axis=0, dtype=float).tolist(),
            "spreads": predictions.std(axis=0, dtype=float).tolist(),
            "target_spread": float(y.std()) if y.dtype.kind == "f" else 0.5,
        },
    }
    return Reference(json.dumps(details).encode())


def typical_rows(table: pd.DataFrame, rows: np.ndarray, predictions: np.ndarray, count: int) -> np.ndarray:
    """A few of these rows whose columns and predictions are spread as all are. Random ones would be far rougher.

    Each in turn is replaced by the row that best cancels the others' departure from the means.
    """
    drawn = sample(len(rows), CANDIDATES)
    if len(drawn) <= count:
        return rows
    blocks = [_traits(cells) for _, cells in table.iloc[rows[drawn], :MATCHED_COLUMNS].items()]
    outputs = predictions[drawn, :MATCHED_LEVELS].astype(float)
    blocks.append(np.sqrt(len(blocks) / outputs.shape[1]) * _standard(outputs))
    traits = np.hstack(blocks)
    traits -= traits.mean(axis=0)
    chosen, lengths = np.arange(count), (traits**2).sum(axis=1)
    for seat in np.tile(np.arange(count), PASSES):
        others = np.delete(chosen, seat)
        misfits = lengths + 2 * traits @ traits[others].sum(axis=0)
        misfits[others] = np.inf
        chosen[seat] = misfits.argmin()
    return rows[drawn[chosen]]


def _traits(cells: pd.Series) -> np.ndarray:
    """Numbers whose means describe a column: its commonest levels, or its values, ranks, spread and blanks."""
    if cells.dtype == "category":
        return 2.0 * (
            cells.array.codes[:, None] == np.argsort(-np.bincount(cells.array.codes + 1))[:MATCHED_LEVELS] - 1
        )
    ranks = (cells.rank(pct=True) - 0.5).fillna(0).to_numpy()
    values = cells.fillna(cells.mean()).fillna(0).to_numpy() if cells.dtype.kind == "f" else ranks
    return np.column_stack([0.7 * _standard(np.column_stack([values, ranks, ranks**2])), 2.0 * cells.isna()])


def _standard(matrix: np.ndarray) -> np.ndarray:
    return (matrix - matrix.mean(axis=0)) / np.where(np.ptp(matrix, axis=0) > 0, matrix.std(axis=0), 1)


def _as_json(cells: pd.Series) -> list[Any]:
    values = cells.tolist() if cells.dtype.kind == "f" else list(map(str, cells))
    return [None if is_blank else one for one, is_blank in zip(values, pd.isna(cells.array), strict=True)]
