"""Permutation importance (Breiman 2001) of the whole model, by the user's own columns.

Each row goes only through the fold models and combiners that never saw it.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.api.losses import row_losses
from workbench.data.problem import Problem
from workbench.host.sources import PluginSource
from workbench.model.graph import Graph

MOST_ROWS = 1000  # a fold
FEWEST_DRAWS = 200  # a fold: the rows of a small one are shuffled several times
LARGEST_BATCH = 2_000_000  # cells
FIRST_BATCH = 600  # rows to predict, before their cost is known


@dataclass(frozen=True)
class Importances:
    """The rise in loss when a column is shuffled, the largest first."""

    means: dict[str, float]
    errors: dict[str, float]
    rows: int


def loss_rises(
    problem: Problem, graph: Graph, plugins: Sequence[PluginSource], rows: np.ndarray, seconds: float
) -> np.ndarray:
    """A worker's job: the rise in loss, shaped (rows, columns), for as many rows as the time allows."""
    deadline = time.monotonic() + seconds
    for source in plugins:  # unpickling needs their classes
        source.load()
    generator = np.random.default_rng([problem.task.seed, rows[0]])
    rows = generator.permutation(rows)[:MOST_ROWS]
    draws = np.tile(rows, -(-FEWEST_DRAWS // len(rows)))
    donors = generator.integers(len(problem.y), size=len(draws))
    width = problem.task.n_columns + 1
    batches, done, size = [], 0, FIRST_BATCH // width + 1
    while done < len(draws) and size > 0:
        before = time.monotonic()
        batches.append(_rises(problem, graph, draws[done : done + size], donors[done : done + size]))
        done, now = done + size, time.monotonic()
        affordable = size * (deadline - now) / (now - before)
        size = int(min(affordable, 8 * size, LARGEST_BATCH // width**2 + 1))
    # A row that was drawn several times still counts once towards the error.
    return pd.DataFrame(np.concatenate(batches)).groupby(draws[:done]).mean().to_numpy()


def summarise(columns: Sequence[str], rises: Sequence[np.ndarray]) -> Importances:
    table = pd.DataFrame(np.concatenate(rises), columns=columns)
    means = table.mean().sort_values(ascending=False, kind="stable")
    return Importances(means.to_dict(), table.sem().fillna(0)[means.index].to_dict(), len(table))


def _rises(problem: Problem, graph: Graph, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Each row once as it is, and once for each column with that cell taken from its donor."""
    table = problem.table
    own, other = (table.take(some).reset_index(drop=True) for some in (rows, donors))
    differs = ~((own == other) | (own.isna() & other.isna())).to_numpy()  # an equal cell needs no prediction
    row_of, column_of = np.nonzero(differs)
    places = np.concatenate([np.arange(len(rows)), row_of])
    swapped = np.concatenate([np.full(len(rows), -1), column_of])
    batch = {
        name: table[name].array.take(np.where(swapped == column, donors[places], rows[places]))
        for column, name in enumerate(table)
    }
    losses = row_losses(problem.task.loss, problem.y[rows[places]], graph.predict(pd.DataFrame(batch)))
    rises = np.zeros(differs.shape)
    rises[differs] = losses[len(rows) :] - losses[row_of]
    return rises
