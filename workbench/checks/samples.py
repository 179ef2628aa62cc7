"""Small made-up problems, with the things that real tables have: blanks, categories and awkward names."""

import numpy as np
import pandas as pd

from workbench.api.losses import softmax
from workbench.api.records import Metric, Task
from workbench.data.posing.problem import Problem
from workbench.data.posing.splits import make_folds

ROWS = 200
CLASSES = {"binary": 2, "multiclass": 4, "regression": 0}


def sample_problem(kind: str, metric: Metric) -> Problem:
    generator = np.random.default_rng(0)
    numbers, colours = generator.normal(size=(ROWS, 4)), generator.integers(3, size=ROWS)
    signal = numbers[:, 0] + numbers[:, 1] ** 2 / 2 + colours + generator.normal(0, 0.5, ROWS)
    table = pd.DataFrame(numbers, columns=["size", "price [$]", "age", "noise"])
    table.loc[::9, "age"] = np.nan
    table["colour"] = pd.Categorical.from_codes(colours, ["red", "green", "blue"])
    y = pd.qcut(signal, CLASSES[kind], labels=False) if CLASSES[kind] else signal - signal.min() + 1
    task = Task(kind=kind, n_rows=ROWS, n_columns=table.shape[1], n_classes=CLASSES[kind], metric=metric, seed=0)
    return Problem(table, y, task, make_folds(y, 4, 0))


def sample_predictions(problem: Problem, noises: list[float]) -> np.ndarray:
    """Members that see the truth through this much noise each, shaped (members, rows, outputs)."""
    y, task = problem.y, problem.task
    noise = np.random.default_rng(1).normal(size=(len(noises), len(y), task.n_outputs)) * np.c_[noises][..., None]
    if task.is_classification:
        return np.array([softmax(2 * np.eye(task.n_classes)[y] + 2 * one) for one in noise])
    return np.maximum(y[:, None] + y.std() * noise, y.min())
