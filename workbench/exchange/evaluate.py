"""Scoring a saved model on rows whose targets are known."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from workbench.api.errors import UserError
from workbench.compose.expectation import standard_error
from workbench.data.dialect import Sheet
from workbench.data.marks import own_decimal
from workbench.data.roles import read_weights
from workbench.data.schema import Schema, TableReader
from workbench.data.target import Target, is_labelled
from workbench.data.truth import Truth
from workbench.host.loading import load_records
from workbench.host.sources import is_bundled
from workbench.model.folder import load_plugin
from workbench.model.model import PLAIN, Model
from workbench.model.scoring import score, to_fitting_scale

OVERLAP = 0.2  # the share of rows that may repeat training rows before that is suspect


@dataclass(frozen=True)
class TestSet:
    """Labelled rows, typed as the model needs them."""

    name: str
    table: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None
    blank: int  # the rows left out for having no target
    warnings: list[str]

    @classmethod
    def read(cls, sheet: Sheet, schema: Schema, target: Target, log_target: bool, weight_column: str | None) -> Self:
        reader = TableReader(schema, sheet, target.name)
        name, cells, warnings = target.name, reader.named(sheet), list(sheet.notes)
        if name not in cells:
            raise UserError(f"{sheet.name} lacks the target, {name!r}. For rows without it, use `workbench predict`.")
        decimal = sheet.dialect.decimal or own_decimal(cells[name], reader.decimal) or reader.decimal
        labelled = cells[is_labelled(cells[name], decimal).to_numpy()]
        if labelled.empty:
            raise UserError(f"No row of {sheet.name} has a value for {name!r}, so there is nothing to score.")
        if blank := len(cells) - len(labelled):
            warnings.append(f"Left out {blank:,} rows whose target is blank.")
        y, weights = target.encode(labelled[name], decimal), None
        if log_target and y.min() < 0:
            raise UserError(f"The metric takes logarithms, but {name!r} has negative values in {sheet.name}.")
        if weight_column in labelled:
            weights = read_weights(labelled[weight_column], reader.decimal).to_numpy()
        elif weight_column:
            warnings.append(f"There is no column {weight_column!r}, so unlike in training every row counts the same.")
        table = reader.read(replace(sheet, cells=labelled))
        return cls(sheet.name, table, to_fitting_scale(log_target, y), weights, blank, warnings + reader.warnings())

    def overlap(self, training: pd.DataFrame) -> list[str]:
        """A warning, if these rows repeat training rows far more often than those repeat each other."""
        share = is_among(self.table, training).mean()
        if share <= OVERLAP or share <= 3 * training.duplicated().mean():
            return []
        return [f"{share:.0%} of its rows are also training rows, so its score flatters."]

    def score(self, model: Model) -> dict[str, Any]:
        model.check(PLAIN)
        if not is_bundled(model.metric_plugin):
            load_plugin(model.metric_plugin)
        metric: Any = load_records(model.metric_plugin)["metric", model.metric]
        truth, outputs = Truth(metric, self.y, self.weights), model.outputs(self.table)
        return {
            "file": self.name,
            "score": score(truth, outputs, model.rule),
            "standard_error": standard_error(truth, np.arange(len(truth)), outputs, model.rule),
            "rows": len(truth),
        }


def evaluate(model: Model, sheet: Sheet) -> tuple[dict[str, Any], list[str]]:
    """The model's score in the search's metric, and any warnings about the rows."""
    test_set = TestSet.read(sheet, model.schema, model.target, model.log_target, model.weight_column)
    return {"metric": model.metric, **test_set.score(model), "rows_without_target": test_set.blank}, test_set.warnings


def is_among(table: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    ours, theirs = (pd.util.hash_pandas_object(one, index=False) for one in (table, others))
    return ours.isin(theirs).to_numpy()
