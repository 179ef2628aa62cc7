"""Keeping the digits of numbers that lie far from zero for their spread, such as times in seconds.

Boosters work in single precision, and scikit-learn's trees subtract sums of squares. Both would lose those digits.
"""

from typing import Any, Self

import numpy as np
import pandas as pd

from workbench import Columns
from workbench_plugins.learners._chunks import in_chunks

FAR = 1e4  # interquartile ranges from zero
JUDGED_ROWS = 200
ROWS_AT_ONCE = 50_000


def origins_of(values: np.ndarray) -> np.ndarray:
    """What to subtract from each column: its median if that is far from zero, and else nothing."""
    ordered = np.sort(values[_judged(len(values))], axis=0)  # blanks come last
    last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
    lower, middle, upper = np.take_along_axis(ordered, np.outer([1, 2, 3], last) // 4, axis=0)
    return np.where(np.abs(middle) > FAR * np.where(upper > lower, upper - lower, 1), middle, 0)


def table_origins(table: pd.DataFrame) -> np.ndarray | None:
    """Return each column's origin, or None if no column needs one."""
    origins = origins_of(as_matrix(table.iloc[_judged(len(table))], dtype=float)) * ~_are_categories(table)
    return origins if origins.any() else None


def as_matrix(table: pd.DataFrame | Columns, origins: np.ndarray | None = None, dtype: type = np.float32) -> np.ndarray:
    """Categories as their codes. An array also keeps the user's column names from libraries that refuse some."""
    if isinstance(table, Columns):
        return (table.values if origins is None else table.values - origins).astype(dtype)
    if len(table) > ROWS_AT_ONCE:
        return in_chunks(lambda rows: as_matrix(table.iloc[rows], origins, dtype), len(table), ROWS_AT_ONCE)
    if origins is not None:
        return (as_matrix(table, dtype=float) - origins).astype(dtype)
    is_category = _are_categories(table)
    if not is_category.any():
        return np.ascontiguousarray(table.to_numpy(dtype))
    matrix: np.ndarray = np.empty(table.shape, dtype)
    matrix[:, ~is_category] = table.take(np.flatnonzero(~is_category), axis="columns").to_numpy(dtype)
    codes = np.array([table.iloc[:, place].array.codes for place in np.flatnonzero(is_category)], np.float32).T
    matrix[:, is_category] = np.where(codes < 0, np.nan, codes)
    return matrix


class FromOrigin:
    """It makes a scikit-learn regressor learn the target less its origin."""

    origin_ = 0.0

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None, **options: Any) -> Self:
        self.origin_ = origin_of(y)
        return super().fit(X, y - self.origin_, sample_weight=sample_weight, **options)  # type: ignore[misc]

    def predict(self, X: Any, **options: Any) -> np.ndarray:
        return super().predict(X, **options).astype(float) + self.origin_  # type: ignore[misc]


def origin_of(y: np.ndarray) -> float:
    return float(origins_of(np.reshape(y, (len(y), -1)))[0])


def _judged(rows: int) -> np.ndarray:
    return np.random.default_rng(0).choice(rows, min(rows, JUDGED_ROWS), replace=False)


def _are_categories(table: pd.DataFrame) -> np.ndarray:
    return np.array([isinstance(dtype, pd.CategoricalDtype) for dtype in table.dtypes], bool)
