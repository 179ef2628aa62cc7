"""Choosing rows so that every row has a labelled one near it."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import pairwise_distances_argmin_min

DRAWS = 40  # rows that are tried for each pick
RELEVANCE = 0.25  # the power of a coordinate's importance that stretches it: a model of few rows is a poor judge
PREDICTION_SPREAD = 0.5  # beside that of all the coordinates together
LEAST = 1e-9  # of a squared distance or a weight


def as_the_model_sees(points: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """The points, stretched along what the predictions depend on, and with those as one more coordinate."""
    predictions = _with_unit_spread(predictions[:, None])
    forest = ExtraTreesRegressor(5, min_samples_leaf=5, random_state=0).fit(points, predictions[:, 0])
    stretched = points * (forest.feature_importances_ + LEAST) ** RELEVANCE
    return np.hstack([_with_unit_spread(stretched), PREDICTION_SPREAD * predictions])


def covering_batch(points: np.ndarray, weights: np.ndarray, labelled: np.ndarray, size: int) -> np.ndarray:
    """The indices of up to `size` points, by greedy k-means++ with the `labelled` points as its first centres.

    Each pick is that of a few draws which most lowers the weighted squared distances to the nearest centres.
    """
    generator = np.random.default_rng(0)
    lengths = np.square(points).sum(axis=1)
    weights = weights / (weights.mean() or 1) + LEAST
    if len(labelled):
        nearest = pairwise_distances_argmin_min(points, labelled)[1] ** 2
    else:
        nearest = np.full(len(points), 4 * lengths.max())  # no two points are further apart
    nearest += LEAST  # so that a copy of a labelled row still comes before a copy of a pick
    chosen: list[int] = []
    for _ in range(min(size, len(points))):
        chances = weights * (nearest + LEAST**2)
        chances[chosen] = 0
        drawn = generator.choice(len(points), DRAWS, p=chances / chances.sum())
        distances = lengths[drawn, None] + lengths - 2 * points[drawn] @ points.T
        outcomes = np.clip(distances, 0, nearest)
        best = (outcomes @ weights).argmin()
        chosen.append(drawn[best])
        nearest = outcomes[best]
    return np.array(chosen, int)


def _with_unit_spread(points: np.ndarray) -> np.ndarray:
    return (points - points.mean(axis=0)) / (np.sqrt(points.var(axis=0).sum()) or 1)
