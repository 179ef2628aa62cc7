"""Finding each column's numbers among its own sorted knots, for arrays and for an export's tensors alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Tree = dict[str, Any]  # the arrays of its nodes, as an export's tensor takes them


def is_traced(X: object) -> bool:
    """Whether this is an export's tensor, which a compiled library cannot take."""
    return not isinstance(X, np.ndarray)


def looked_up(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`table[places]`, in a form that an export can follow."""
    return np.asarray(table, like=places)[places]


def places_among(knots: Sequence[np.ndarray], X: Any) -> np.ndarray:
    """For each cell, how many of its column's knots lie below it. A blank lies above them all."""
    if is_traced(X):
        return X.trees([_bisection(own, column) for column, own in enumerate(knots)], len(knots)).astype(int)
    return np.array([own.searchsorted(cells) for own, cells in zip(knots, X.T, strict=True)]).T


def interpolated(X: Any, curves: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """np.interp, with a curve for each column."""
    if not is_traced(X):
        return np.array([np.interp(cells, *curve) for cells, curve in zip(X.T, curves, strict=True)]).T
    # Each curve gets a level piece at either end.
    starts, heights = (np.concatenate([np.append(one[axis][0], one[axis]) for one in curves]) for axis in (0, 1))
    slopes = np.concatenate([np.pad(np.diff(y) / np.diff(x), 1) for x, y in curves])
    pieces = places_among([x for x, _ in curves], X) + np.cumsum([0, *(len(x) + 1 for x, _ in curves[:-1])])
    return looked_up(slopes, pieces) * (X - looked_up(starts, pieces)) + looked_up(heights, pieces)


def _bisection(knots: np.ndarray, column: int) -> Tree:
    """A balanced tree, laid out as a heap, whose leaves count the knots."""
    depth = len(knots).bit_length()
    padded = np.append(knots, np.full(2**depth - 1 - len(knots), np.inf))
    levels = [padded[2**below - 1 :: 2 ** (below + 1)] for below in reversed(range(depth))]
    left = np.append(2 * np.arange(len(padded)) + 1, np.full(2**depth, -1))
    return {
        "left": left,
        "right": left + 1,
        "feature": column,
        "threshold": np.concatenate([*levels, np.zeros(2**depth)]),
        "value": np.minimum(np.arange(len(left)) - len(padded), len(knots)),
        "output": column,
    }
