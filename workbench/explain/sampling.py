"""How much is measured, and how sure a mean over some rows is."""

import time
from dataclasses import dataclass

import numpy as np

from workbench.data.posing.problem import Problem

TICK = time.get_clock_info("monotonic").resolution  # 16 ms on Windows


@dataclass(frozen=True)
class Sizes:
    """Bounds that hold even when no clock does."""

    rows: int  # to shuffle
    cells: int  # to predict from while shuffling
    columns: int  # beyond which a table is screened in blocks
    folds: int  # whose models are asked
    values: int  # of each member's stored predictions


QUICK = Sizes(rows=2000, cells=60_000_000, columns=100, folds=10, values=200_000)
FULL = Sizes(rows=10_000, cells=600_000_000, columns=1000, folds=100, values=1_000_000)


def row_cost(problem: Problem) -> int:
    """What predicting one row takes in time and in memory, counted in cells."""
    return max(problem.task.n_columns, 100) + 10 * problem.task.n_outputs


def next_size(size: int, began: float, deadline: float, most: int) -> int:
    """The size of a batch that ends by the deadline, after one of this size that has just ended."""
    now = time.monotonic()
    return int(min(size * (deadline - now) / max(now - began, TICK), most))


def mean_and_error(problem: Problem, indices: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of each column of `values`, which has a line for each of these scored rows.

    Rows of one group or period count as one towards the standard error.
    """
    shares = problem.truth[indices].shares[:, None] / len(indices)
    means = (shares * values).sum(axis=0)
    units, unit_of = np.unique(problem.units[indices], return_inverse=True)
    sums = np.zeros((len(units), values.shape[1]))
    np.add.at(sums, unit_of, shares * (values - means))
    return means, np.sqrt((sums**2).sum(axis=0) * (len(units) / (len(units) - 1) if len(units) > 1 else np.nan))
