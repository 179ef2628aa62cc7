"""The model: from a user's table to predictions, spelt as in training."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from workbench.api.errors import UserError
from workbench.data.reading import Source, name_of, read_cells
from workbench.data.schema import Schema
from workbench.data.target import Target
from workbench.host.sources import PluginSource
from workbench.model.graph import Graph
from workbench.model.scoring import Rule, to_user_scale

ROWS_AT_ONCE = 20_000


class DataWarning(UserWarning):
    """Some cells could not be used."""


@dataclass(frozen=True)
class Model:
    schema: Schema
    target: Target
    log_target: bool
    graph: Graph
    rule: Rule
    plugins: list[PluginSource]  # those whose code it may run
    metric: str
    metric_plugin: PluginSource

    def predict(self, source: Source, *, proba: bool = False, threshold: float | None = None) -> pd.DataFrame:
        return self.predict_cells(read_cells(source), name_of(source), proba=proba, threshold=threshold)

    def predict_cells(
        self, cells: pd.DataFrame, where: str, *, proba: bool = False, threshold: float | None = None
    ) -> pd.DataFrame:
        """A column named after the target, and with `proba` one more for each class."""
        name, classes = self.target.name, self.target.classes
        if proba and not classes:
            raise UserError(f"There are no probabilities in regression: this model predicts the value of {name!r}.")
        if threshold is not None and (len(classes) != 2 or not 0 <= threshold <= 1):
            raise UserError("--threshold takes a probability from 0 to 1, and a model with two classes.")
        outputs = self.outputs(cells, where)
        if not classes:
            return pd.DataFrame({name: to_user_scale(self.log_target, outputs[:, 0])}, cells.index)
        rule = self.rule if threshold is None else replace(self.rule, threshold=threshold)
        columns = {name: pd.Series(classes).array[rule.decide(outputs)]}
        if proba:
            columns |= {f"proba_{label}": outputs[:, classes.index(label)] for label in self.target.labels}
        return pd.DataFrame(columns, cells.index)

    def outputs(self, cells: pd.DataFrame, where: str) -> np.ndarray:
        """Probabilities, or values on the fitting scale."""
        table, lost_cells = self.schema.apply(cells, where)
        for message in lost_cells:
            warnings.warn(message, DataWarning, stacklevel=4)
        chunks = [np.empty((0, len(self.target.classes) or 1))]
        with threadpool_limits(1), ThreadPoolExecutor(cpu_count()) as threads:
            for start in range(0, len(table), ROWS_AT_ONCE):
                rows = table.iloc[start : start + ROWS_AT_ONCE].reset_index(drop=True)
                chunks.append(self.graph.predict(rows, threads.map))
        return np.concatenate(chunks)
