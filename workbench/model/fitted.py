"""The fitted objects of a model, and what makes their outputs safe to use.

Each is pickled as a plain dict, so that a saved model names none of the host's classes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cloudpickle
import numpy as np
import pandas as pd

from workbench.api.arguments import wanted
from workbench.api.columns import Columns
from workbench.api.errors import UserError
from workbench.api.losses import softmax
from workbench.model import unpickling


@dataclass
class Table:
    """Typed rows. The bundled plugins read them as `Columns`, since pandas would take most of a single row's time."""

    frame: pd.DataFrame

    @cached_property
    def columns(self) -> Columns:
        return Columns.of(self.frame)


@dataclass
class Fitted:
    estimator: Any
    transformer: Any
    n_outputs: int
    score_scale: float | None = None  # set if the estimator gives mere scores: their spread in training

    @classmethod
    def loads(cls, data: bytes) -> Self:
        return cls(**unpickling.loads(data))

    def dumps(self) -> bytes:
        return cloudpickle.dumps(vars(self))

    def viewed(self, table: Table, names: list[str] | None = None) -> Any:
        """What the view makes of these columns."""
        if _takes_columns(self.transformer):
            columns = table.columns
            return self.transformer.transform(columns if names is None else columns.take(columns.places(names)))
        return self.transformer.transform(table.frame if names is None else table.frame[names])


@dataclass
class FittedLearner(Fitted):
    """A view and an estimator, fitted on one split's training rows."""

    classes: list[int] | None = None  # those that it saw
    columns: list[str] | None = None  # those that it reads, if not all
    view_key: str | None = None  # equal for fold models whose views give the same matrix

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        return self.predict_matrix(self.matrix(Table(table)), len(table))

    def matrix(self, table: Table) -> Any:
        return self.viewed(table, self.columns)

    def predict_matrix(self, X: Any, rows: int) -> np.ndarray:
        X = as_wanted_by(self.estimator, X)
        if self.classes is None:
            values = np.asarray(self.estimator.predict(X))
            if values.shape == (rows, self.n_outputs):
                return checked(values, rows, self.n_outputs)
            return checked(values, rows, 1).repeat(self.n_outputs, axis=1)  # calibration makes quantiles of them
        if len(self.classes) == 1:
            seen = np.ones((rows, 1))
        elif self.score_scale is None:
            seen = as_probabilities(checked(self.estimator.predict_proba(X), rows, len(self.classes)))
        else:
            seen = softmax(self.scores(X, rows) / self.score_scale)
        predictions = np.zeros((rows, self.n_outputs))
        predictions[:, self.classes] = seen
        return predictions

    def scores(self, X: Any, rows: int) -> np.ndarray:
        """For a classifier with no probabilities: its decision function, or else its votes."""
        count = len(self.classes or ())
        if not hasattr(self.estimator, "decision_function"):
            return np.eye(count)[checked(self.estimator.predict(X), rows, 1)[:, 0].astype(int)]
        scores = np.asarray(self.estimator.decision_function(X))
        return checked(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, rows, count)


@dataclass
class FittedCombiner(Fitted):
    """A combiner, or a list with one for each quantile, and the view that feeds it if it reads the features."""

    @property
    def estimators(self) -> list[Any]:
        return self.estimator if isinstance(self.estimator, list) else [self.estimator]

    def predict(self, members: np.ndarray, table: Table) -> np.ndarray:
        outputs = self.scores(members, table)
        if self.n_outputs == len(self.estimators):
            return np.sort(outputs, axis=1)  # quantiles must not cross
        return as_probabilities(outputs) if self.score_scale is None else softmax(outputs / self.score_scale)

    def scores(self, members: np.ndarray, table: Table) -> np.ndarray:
        X = None if self.transformer is None else as_wanted_by(self.estimators[0], self.viewed(table))
        pairs = zip(self.estimators, np.split(members, len(self.estimators), axis=2), strict=True)
        outputs = [one.predict(own.astype(float), **wanted(one.predict, X=X)) for one, own in pairs]
        return np.hstack([checked(one, members.shape[1], self.n_outputs // len(outputs)) for one in outputs])


def as_wanted_by(estimator: Any, X: Any) -> Any:
    return X.to_frame() if isinstance(X, Columns) and not _takes_columns(estimator) else X


def _takes_columns(fitted: Any) -> bool:
    return getattr(fitted, "takes_columns", False)


def checked(outputs: Any, rows: int, columns: int) -> np.ndarray:
    array = np.asarray(outputs, dtype=float)
    if array.shape != (rows, columns) and not (columns == 1 and array.shape == (rows,)):
        each = "one value a row" if columns == 1 else "one column for each class"
        raise UserError(f"Its predictions have the shape {array.shape}, not {(rows, columns)}. Return {each}.")
    if not (np.abs(array) < np.finfo(np.float32).max).all():
        raise UserError("Its predictions hold NaN or infinity. Return a finite number for every row.")
    return array.reshape(rows, columns)


def as_probabilities(outputs: np.ndarray) -> np.ndarray:
    totals = outputs.sum(axis=1, keepdims=True)
    if outputs.min(initial=0) < -1e-6 or np.abs(totals - 1).max(initial=0) > 1e-3:
        raise UserError("Its predictions are not probabilities. Make each row sum to one, with nothing negative.")
    return np.maximum(outputs, 0) / totals
