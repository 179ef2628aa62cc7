"""Partial dependence (Friedman 2001): the mean prediction when every row is given the same value of a feature."""

import time
from collections.abc import Sequence

import numpy as np
import pandas as pd

from workbench.data.columns.bins import rounded
from workbench.data.posing.head import Head
from workbench.data.posing.problem import Problem
from workbench.explain.findings import Tables
from workbench.explain.held_out import Feature, HeldOutModel, batch_size, draw, masks_of
from workbench.explain.sampling import next_size
from workbench.model.graph import FINAL

FEATURES = 4
STEPS = np.linspace(0.03, 0.97, 13)  # quantiles
LEVELS = 8
CLASSES = 4
FIRST_ROWS = 10
GRID_ROWS = 5000


def grid_of(problem: Problem, features: Sequence[Feature]) -> list[tuple[Feature, np.ndarray]]:
    """The first few features that are not free text, each with the rows whose values to try.

    A group takes all of its values from one row, so that its columns stay as alike as they really are.
    """
    rows = draw(problem, GRID_ROWS, np.random.default_rng(0))
    grid = []
    for feature in features:
        cells = problem.table.iloc[rows, feature.columns[0]].set_axis(rows).dropna()
        if cells.dtype == "category":
            counts = cells.value_counts().head(LEVELS)
            grid.append((feature, np.array([(cells == level).idxmax() for level in counts.index[counts > 0]], int)))
        elif cells.dtype.kind in "fM" and len(cells):
            cells = cells.sort_values(kind="stable")
            steps = cells if cells.nunique() <= len(STEPS) else cells.iloc[(STEPS * len(cells)).astype(int)]
            grid.append((feature, steps.drop_duplicates().index.to_numpy()))
        grid = [(one, donors) for one, donors in grid if len(donors) > 1]
        if len(grid) == FEATURES:
            break
    return grid


def predicted_on(
    problem: Problem, model: HeldOutModel, grid: Sequence[tuple[Feature, np.ndarray]], rows: int, seconds: float
) -> tuple[np.ndarray, np.ndarray]:
    """A worker's job: the rows that there was time for, and their outputs, shaped (rows, grid points, outputs)."""
    deadline = time.monotonic() + seconds
    model.load()
    donors = np.concatenate([one for _, one in grid])
    masks = masks_of(problem, [feature for feature, one in grid for _ in one])
    rows = min(rows, len(model.indices))
    most = batch_size(problem, len(donors))
    outputs = []
    done = 0
    size = most if np.isinf(seconds) else min(FIRST_ROWS, most)
    while size > 0 and done < rows:
        size = min(size, rows - done)
        before = time.monotonic()
        picks = np.arange(done, done + size).repeat(len(donors))
        layers = model.layers(problem, picks, np.tile(donors, size), np.tile(masks, (size, 1)))
        outputs.append(problem.head.to_user_scale(layers[FINAL]).reshape(size, len(donors), -1))
        done = done + size
        size = next_size(size, before, deadline, most)
    return model.indices[:done], np.concatenate(outputs)


def dependence(
    problem: Problem,
    target: Head,
    grid: Sequence[tuple[Feature, np.ndarray]],
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
) -> Tables:
    """Tabulate the curves. Of many classes, the same few that move most are kept, so that colours mean one thing."""
    indices, outputs = (np.concatenate(side) for side in zip(*folds, strict=True))
    means = np.average(outputs, axis=0, weights=problem.truth[indices].weights)
    ends = np.cumsum([len(donors) for _, donors in grid])
    tables = []
    moves = np.sum([np.ptp(curves, axis=0) for curves in np.split(means, ends[:-1])], axis=0)
    telling = np.array(target.telling_outputs)
    shown = np.sort(telling[np.argsort(-moves[telling])[:CLASSES]])
    for (feature, donors), curves in zip(grid, np.split(means, ends[:-1]), strict=True):
        cells = problem.table.iloc[donors, feature.columns[0]]
        kind = {"f": "number", "M": "date"}.get(cells.dtype.kind, "category")
        values = rounded(cells.to_numpy()) if kind == "number" else cells.astype(str)
        line = {"column": cells.name, "kind": kind, "value": values.tolist()}
        for output in shown:
            label = target.output_label(output)
            tables.append(pd.DataFrame(line | {"of": label, "prediction": curves[:, output]}))
    return {"dependence": pd.concat(tables).assign(rows=len(indices))}
