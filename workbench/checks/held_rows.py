"""Looking for training rows in what a fitted estimator saves."""

import io
from collections.abc import Iterator
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
import scipy

from workbench.api.aliases import Matrix
from workbench.api.columns import Columns

FEWEST_ROWS = 3  # one or two may be chance, such as a row of zeros
PRECISION = 1e-4  # rows are often kept in single precision


def holds_rows(estimator: object, X: Matrix) -> bool:
    """Whether it saves some of the rows that it was fitted on as they are, or all of them scaled or rotated."""
    saved = _saved_matrices(estimator)
    for rows in _inputs_of_steps(estimator, X):
        if _has_copies(saved, rows) or any(_is_image(matrix, rows) for matrix in saved):
            return True
    return False


def _inputs_of_steps(estimator: Any, X: Any) -> Iterator[np.ndarray]:
    """A pipeline's later steps see the rows in another form."""
    from sklearn.pipeline import Pipeline  # here, so that only workers pay for importing scikit-learn

    forms = [X]
    for _, step in estimator.steps[:-1] if isinstance(estimator, Pipeline) else []:
        if step not in (None, "passthrough"):
            forms.append(step.transform(forms[-1]))
    # A single column's values are no rows: knots and thresholds are made of them.
    return (rows for rows in map(_as_matrix, forms) if rows.shape[1] > 1)


def _saved_matrices(estimator: object) -> list[np.ndarray]:
    found = []

    class Collector(cloudpickle.Pickler):
        def persistent_id(self, part: object) -> None:
            """Pickle calls this for every object that it meets."""
            if isinstance(part, list | tuple | Columns) or hasattr(part, "shape"):
                found.append(_as_matrix(part))

    Collector(io.BytesIO()).dump(estimator)
    return [one for matrix in found if matrix.size > 1 for one in (matrix, matrix.T)]


def _as_matrix(part: Any) -> np.ndarray:
    """Return the part's numbers in two dimensions, with 0 for a blank. The result is empty if they make no table."""
    if isinstance(part, Columns):
        part = part.to_frame()
    if isinstance(part, pd.DataFrame):
        part = part.select_dtypes("number")
    if scipy.sparse.issparse(part):
        part = part.toarray()
    try:
        numbers = np.atleast_2d(np.asarray(part, float))
        return np.where(np.isfinite(numbers), numbers, 0).reshape(-1, numbers.shape[-1])
    except (TypeError, ValueError, OverflowError, RuntimeError):
        return np.empty((0, 0))


def _has_copies(saved: list[np.ndarray], rows: np.ndarray) -> bool:
    def distinct(matrix: np.ndarray) -> set[bytes]:
        return {row.tobytes() for row in matrix.astype(np.float32)}

    kept = [distinct(matrix) for matrix in saved if matrix.shape[1] == rows.shape[1]]
    return len(distinct(rows) & set().union(*kept)) >= FEWEST_ROWS


def _is_image(matrix: np.ndarray, rows: np.ndarray) -> bool:
    """Rows keep their leverages when they are shuffled, and when their columns are scaled, shifted or mixed."""
    if matrix.shape != rows.shape:
        return False
    expected = _leverages(rows)
    are_telling = np.ptp(expected) > 100 * PRECISION  # with more columns than rows, all are alike
    return bool(are_telling) and np.allclose(_leverages(matrix), expected, atol=10 * PRECISION)


def _leverages(rows: np.ndarray) -> np.ndarray:
    varying = rows[:, np.ptp(rows, axis=0) > 0]
    directions, sizes, _ = np.linalg.svd((varying - varying.mean(axis=0)) / varying.std(axis=0), full_matrices=False)
    return np.sort(np.square(directions[:, sizes > PRECISION * sizes.max(initial=0)]).sum(axis=1))
