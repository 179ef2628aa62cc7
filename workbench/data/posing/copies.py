"""Rows that are copies of each other, exactly or but for a little noise."""

import numpy as np
import pandas as pd
import scipy

from workbench.data.columns.ranks import ranks_of
from workbench.data.sampling import Strata, sample

GLANCED_COLUMNS = 8  # enough to show, on most tables, that no row repeats
OVER_CHANCE = 3
FEWEST_COPIES = 4

MOST_ROWS = 30_000  # for near copies, since every row is compared with every other
MOST_COLUMNS = 50
FEWEST_MEASURES = 3
FEWEST_VALUES = 20  # in a column that counts as a measure
NEIGHBOURS = 30
GAP = 2.0  # how much further away all other rows are
GAP_OF_A_PAIR = 4.0  # chance makes pairs more easily
NEAR = 0.08  # the most that a column may typically differ by, as a share of its ranks
GLANCED_ROWS = 300
NEAR_SHARE = 0.04
LIKE_TARGETS = 0.7  # the most that their targets may differ, as a share of what any two rows' do


def exact_copies(table: pd.DataFrame) -> np.ndarray:
    """For each row, a number that it shares with the rows that equal it."""
    return pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]


def has_exact_copies(table: pd.DataFrame, strata: Strata) -> bool:
    """Beyond chance, as a few coarse columns must repeat. Each class is asked by itself, since rare ones get copied."""
    if _repeats(table.iloc[:, :GLANCED_COLUMNS]).sum() < FEWEST_COPIES:
        return False
    y = strata.y
    classes = y if strata.are_classes else np.zeros(len(y), int)
    order = np.argsort(classes, kind="stable")
    # Shuffling one measure alone changes nothing, so there the target must tell.
    is_lone_measure = table.shape[1] == 1 and table.dtypes.iloc[0].kind == "f"
    rows = table.set_axis(range(table.shape[1]), axis="columns").assign(key=y if is_lone_measure else classes)
    rows = rows.take(order)
    generator = np.random.default_rng(0)

    def shuffled_within_classes(cells: pd.Series) -> object:
        return cells.array.take(np.argsort(classes[order] + generator.random(len(y))))

    found = np.bincount(classes[order], _repeats(rows))
    if found.max() < FEWEST_COPIES:
        return False
    shuffled = pd.DataFrame({name: shuffled_within_classes(cells) for name, cells in rows.items()})
    by_chance = np.bincount(classes[order], _repeats(shuffled))
    return bool((found >= FEWEST_COPIES + OVER_CHANCE * by_chance).any())


def near_copies(table: pd.DataFrame) -> np.ndarray:
    """For each row, a number that it shares with a few rows that are far closer to it than any other is."""
    points, point_of = _points(table)
    if len(points) <= NEIGHBOURS:
        return point_of
    links = scipy.sparse.vstack([_links(points, rows) for rows in _batches(len(points))])
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1][point_of]


def has_near_copies(table: pd.DataFrame, strata: Strata) -> bool:
    """Tell at a glance whether there are near copies with like targets. Only measurements can differ by a little."""
    if len(table) > MOST_ROWS:
        return False
    numbers = table.iloc[:, :MOST_COLUMNS].select_dtypes(float)
    if (numbers.nunique() >= FEWEST_VALUES).sum() < FEWEST_MEASURES:
        return False
    points, point_of = _points(table)
    if len(points) <= NEIGHBOURS:
        return False
    glanced = sample(len(points), GLANCED_ROWS)
    sources, neighbours = _links(points, glanced).nonzero()
    if len(np.unique(sources)) <= NEAR_SHARE * len(glanced):
        return False
    targets = strata[np.unique(point_of, return_index=True)[1]]
    by_chance = _difference(targets, targets[sample(len(targets), len(targets))])
    return _difference(targets[glanced[sources]], targets[neighbours]) < LIKE_TARGETS * by_chance


def _difference(some: Strata, others: Strata) -> float:
    return float((some.y != others.y).mean() if some.are_classes else np.abs(some.y - others.y).mean())


def _repeats(table: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(table, index=False).duplicated().to_numpy()


def _points(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The different rows, as ranks, and which of those each row is."""
    table = table.iloc[:, :MOST_COLUMNS]
    point_of = exact_copies(table)
    return ranks_of(table)[np.unique(point_of, return_index=True)[1]], point_of


def _batches(count: int) -> list[np.ndarray]:
    return np.array_split(np.arange(count), count // GLANCED_ROWS + 1)


def _links(points: np.ndarray, rows: np.ndarray) -> "scipy.sparse.csr_array":
    """Link each of these rows to its neighbours, up to the last clear gap in their distances."""
    lengths = (points**2).sum(axis=1)
    squares = lengths[rows, None] + lengths - 2 * points[rows] @ points.T
    squares[np.arange(len(rows)), rows] = np.inf
    nearest = np.argpartition(squares, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]
    nearest = np.take_along_axis(nearest, np.take_along_axis(squares, nearest, 1).argsort(axis=1), 1)
    distances = np.sqrt(np.take_along_axis(squares, nearest, 1).clip(0))
    needed = np.array([GAP_OF_A_PAIR, *[GAP] * (NEIGHBOURS - 2)])
    is_gap = distances[:, 1:] > needed * distances[:, :-1]
    is_gap &= distances[:, :-1] < NEAR * np.sqrt(points.shape[1])
    is_before_a_gap = np.logical_or.accumulate(is_gap[:, ::-1], axis=1)[:, ::-1]
    sources, places = np.nonzero(is_before_a_gap)
    return scipy.sparse.csr_array((np.ones(len(sources)), (sources, nearest[sources, places])), shape=squares.shape)
