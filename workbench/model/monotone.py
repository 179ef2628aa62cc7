"""Testing that predictions follow a column one way: each row is predicted with that column swept from low to high."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.data.posing.problem import Problem
from workbench.data.sampling import sample

STEPS = np.linspace(0, 1, 15)  # quantiles
MOST_CELLS = 4_000_000
ROUNDING = 1e-6  # of the target's spread


@dataclass(frozen=True)
class Violations:
    rows: int  # that were swept
    broken_rows: int  # whose prediction went the wrong way somewhere
    columns: list[str]  # in which that happened


def violations(
    problem: Problem, predict: Callable[[pd.DataFrame], np.ndarray], monotone: Mapping[str, int], most_rows: int
) -> Violations:
    """The sweep also goes beyond the training values, at both ends."""
    rows = sample(len(problem.y), min(most_rows, MOST_CELLS // (len(STEPS) * problem.task.n_columns) + 1))
    is_broken = np.zeros(len(rows), bool)
    columns: list[str] = []
    for name, direction in monotone.items():
        steps = np.unique(np.nanquantile(problem.table[name], STEPS))
        steps = np.r_[steps[0] - np.ptp(steps), steps, steps[-1] + np.ptp(steps)]
        table = problem.rows_of(rows.repeat(len(steps)))
        table[name] = np.tile(steps, len(rows))
        outputs = predict(table).reshape(len(rows), len(steps), -1)
        outputs = outputs[..., problem.head.telling_outputs]
        tolerance = ROUNDING * problem.y.std() + 8 * np.spacing(np.abs(outputs).max())
        goes_wrong = (direction * np.diff(outputs, axis=1) < -tolerance).any(axis=(1, 2))
        is_broken |= goes_wrong
        if goes_wrong.any():
            columns.append(name)
    return Violations(len(rows), int(is_broken.sum()), columns)
