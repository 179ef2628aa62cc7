"""New rows from old ones, by taking some cells from another row."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from workbench.api.columns import CATEGORY, TEXT, Columns

DIMENSIONS = 64
LEVEL_DIMENSIONS = 4
MOST_CANDIDATES = 500
ROWS_A_DRAW = 100
CONTINUOUS = 0.05  # distinct values a row, from which a column also gets values that lie between two rows'


def mixed(table: pd.DataFrame, rows: np.ndarray, donors: np.ndarray, is_swapped: np.ndarray) -> pd.DataFrame:
    needed, inverse = np.unique(np.append(rows, donors), return_inverse=True)
    table = table.take(needed)
    own, other = np.split(inverse, 2)
    # Numbers go as one matrix, since thousands of columns one by one would take longer than predicting.
    is_number = np.array([dtype.kind == "f" for dtype in table.dtypes])
    values = table.loc[:, is_number].to_numpy()
    numbers = np.where(is_swapped[:, is_number], values[other], values[own])
    rest = {
        table.columns[index]: table.iloc[:, index].array.take(np.where(is_swapped[:, index], other, own))
        for index in np.flatnonzero(~is_number)
    }
    parts = [pd.DataFrame(numbers, columns=table.columns[is_number], copy=False), pd.DataFrame(rest, range(len(rows)))]
    return pd.concat(parts, axis=1)[table.columns]


def synthetic_rows(table: pd.DataFrame, size: int, seed: int) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
    """Endless batches of plausible rows, each with the real rows that they are mostly made of.

    A row is crossed with a neighbour (after MUNGE: Bucila et al. 2006), which is the nearest of few or of many.
    """
    generator = np.random.default_rng(seed)
    points = _as_points(table, generator)
    numbers = table.select_dtypes("number")
    continuous = numbers.columns[numbers.nunique() > max(CONTINUOUS * min(len(table), 2000), 10)]
    values = table[continuous].to_numpy()

    def neighbours_of(rows: np.ndarray) -> np.ndarray:
        candidates = generator.integers(len(table), size=round(MOST_CANDIDATES ** generator.random()))
        away = (points[candidates] ** 2).sum(axis=1) - 2 * points[rows] @ points[candidates].T
        return candidates[np.where(rows[:, None] == candidates, np.inf, away).argmin(axis=1)]

    while True:
        rows = generator.integers(len(table), size=size)
        donors = np.concatenate([neighbours_of(some) for some in np.array_split(rows, size // ROWS_A_DRAW + 1)])
        shares = generator.uniform(0.1, 0.5, (size, 1))
        batch = mixed(table, rows, donors, generator.random((size, table.shape[1])) < shares)
        between = values[rows] + generator.random((size, len(continuous))) * (values[donors] - values[rows])
        is_between = (generator.random(between.shape) < shares) & ~np.isnan(between)
        changed = pd.DataFrame(np.where(is_between, between, batch[continuous]), columns=continuous)
        yield rows, pd.concat([batch.drop(columns=continuous), changed], axis="columns")[table.columns]


def _as_points(table: pd.DataFrame, generator: np.random.Generator) -> np.ndarray:
    """Numbers count by their ranks, and each level of a category is a random point."""
    columns = Columns.of(table)
    ordered = columns.take((columns.kinds != CATEGORY) & (columns.kinds != TEXT)).values
    blocks = [12**0.5 * pd.DataFrame(ordered).rank(pct=True).fillna(0.5).to_numpy()]
    for codes in np.nan_to_num(columns.take(columns.kinds == CATEGORY).values + 1).astype(int).T:
        blocks.append(generator.normal(0, LEVEL_DIMENSIONS**-0.5, (codes.max() + 1, LEVEL_DIMENSIONS))[codes])
    points = np.hstack(blocks)
    return points if points.shape[1] <= DIMENSIONS else points @ generator.normal(size=(points.shape[1], DIMENSIONS))
