"""Distances and nearest neighbours that come out the same in any batch, and in an export."""

import numpy as np

# Added to every squared distance: near zero, a root would magnify the rounding.
LEAST_SQUARE = 1e-8
# Added for each row that is stored before, so that of equally near rows the first is taken. It outweighs the rounding.
TIE_BREAK = 1e-12
TIE_BASE = 1e-6  # and this outweighs that, so that equal rows stay equally near
MANY_ROWS = 100  # from which scikit-learn's search is the faster


def squared_distances(some: np.ndarray, others: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The squared distances, in double precision. `sizes` are the others' squared lengths."""
    squares = (-2 * some) @ others.T
    squares += sizes
    squares += (some * some).sum(axis=1, keepdims=True) + LEAST_SQUARE
    return squares


def sizes_of(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points, dtype=float)


class Nearest:
    def __init__(self, points: np.ndarray, count: int) -> None:
        self.points = points.astype(float)
        self.count = min(count, len(points))
        self.ties = TIE_BASE + TIE_BREAK * np.arange(len(points))
        self.sizes = sizes_of(self.points) + self.ties

    def to(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distances to each row's nearest points, and their places, in any order."""
        X = X.astype(float)
        if X.shape[0] >= MANY_ROWS:
            from sklearn.neighbors import NearestNeighbors

            points = np.column_stack([self.points, np.sqrt(self.ties + LEAST_SQUARE)])
            index = NearestNeighbors(n_neighbors=self.count, algorithm="brute").fit(points)
            return index.kneighbors(np.pad(X, [(0, 0), (0, 1)]))
        squares = squared_distances(X, self.points, self.sizes)
        places = np.argpartition(squares, self.count - 1, axis=1)[:, : self.count]
        return np.sqrt(np.abs(np.take_along_axis(squares, places, axis=1))), places


def weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted median of each row. The weights have the values' shape, and sum to one."""
    order = np.argsort(values, axis=1)
    middle = (np.cumsum(np.take_along_axis(weights, order, axis=1), axis=1) < 0.5 - 1e-12).sum(axis=1, keepdims=True)
    return np.take_along_axis(np.take_along_axis(values, order, axis=1), middle, axis=1)[:, 0]
