"""Working through many rows in pieces, so that temporary arrays stay small."""

from collections.abc import Callable

import numpy as np


def in_chunks(compute: Callable[[slice], np.ndarray], rows: int, size: int) -> np.ndarray:
    """What `compute` gives for all the rows, from slices of at most this size."""
    if rows <= size:  # as are an export's, which count as -1
        return compute(slice(None))
    first = compute(slice(0, size))
    whole = np.empty((rows, *first.shape[1:]), first.dtype)
    whole[:size] = first
    for start in range(size, rows, size):
        whole[start : start + size] = compute(slice(start, start + size))
    return whole
