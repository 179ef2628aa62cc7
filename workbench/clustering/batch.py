"""Choosing rows that score highly and are unlike each other."""

import numpy as np
from scipy.spatial.distance import pdist

# Both are shares of the usual distance between two rows.
REACH = 0.5  # a chosen row lowers the worth of those within it
NEAR_DUPLICATE = 0.03  # rows as near as this come after all the others
JUDGED_ROWS = 1000


def usual_distance(points: np.ndarray) -> float:
    distances = pdist(points[:JUDGED_ROWS])
    return float(distances.mean()) if distances.any() else 1.0


def varied_batch(points: np.ndarray, scores: np.ndarray, size: int) -> np.ndarray:
    """Return the indices of up to `size` points. Their usual distance must be 1, and no score may be negative."""
    nearest = np.full(len(points), np.inf)
    is_open = np.ones(len(points), bool)
    chosen = []
    for _ in range(min(size, len(points))):
        worth = np.where(nearest > NEAR_DUPLICATE, scores * np.minimum(nearest / REACH, 1), nearest - 1)
        index = int(np.where(is_open, worth, -np.inf).argmax())
        chosen.append(index)
        is_open[index] = False
        nearest = np.minimum(nearest, np.linalg.norm(points - points[index], axis=1))
    return np.array(chosen, int)
