"""Diversity: the ambiguity term of `ensemble loss = weighted mean member loss - diversity`.

Krogh and Vedelsby 1995 give it for squared error and the weighted mean. Wood et al. 2023 give it for
log loss and the normalised geometric mean. For absolute error, it is the same gap for the weighted mean.
"""

import numpy as np

from workbench.api.losses import Loss, SquaredError, solve_weights
from workbench.data.posing.truth import Truth
from workbench.data.sampling import sample

# Without a clip, a member's exact zeros would count as boundless diversity.
CLIP = 1e-4
MOST_VALUES = 50_000


def diversity(truth: Truth, members: np.ndarray, weights: np.ndarray) -> float:
    member_loss, pooled_loss = split_of_loss(truth, members, weights)
    return max(member_loss - pooled_loss, 0.0)


def split_of_loss(truth: Truth, members: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The members' weighted mean loss, and the loss of their pool."""
    members = clipped(truth.loss, members)
    pool = pooled(truth.loss, members, weights)
    return float(weights @ truth.row_losses(members).mean(axis=1)), truth.mean_loss(pool)


def clipped(loss: Loss, predictions: np.ndarray) -> np.ndarray:
    if loss.estimates != "probabilities":
        return predictions.astype(float)
    predictions = np.maximum(predictions, CLIP, dtype=float)
    return predictions / predictions.sum(axis=-1, keepdims=True)


def pooled(loss: Loss, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of values, or the normalised geometric mean of probabilities."""
    return loss.inverse_link(np.tensordot(weights, loss.link(members), axes=1))


def imitating_weights(members: np.ndarray, combined: np.ndarray) -> np.ndarray:
    """The weights of the average that comes closest to a combiner's predictions."""
    rows = np.sort(sample(len(combined), MOST_VALUES // combined.shape[1]))
    flat = members[:, rows].reshape(len(members), -1, 1)
    return solve_weights(SquaredError.name, combined[rows].ravel(), flat)
