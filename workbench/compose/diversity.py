"""Diversity: the ambiguity term of `ensemble loss = weighted mean member loss - diversity`.

Krogh and Vedelsby 1995 give it for squared error and the weighted mean. Wood et al. 2023 give it for
log loss and the normalised geometric mean. For absolute error, it is the same gap for the weighted mean.
"""

import numpy as np

from workbench.api.losses import row_losses, solve_weights
from workbench.model.calibration import softmax

# Without a clip, a member's exact zeros would count as boundless diversity.
CLIP = 1e-4
MOST_VALUES = 50_000


def diversity(loss: str, y: np.ndarray, members: np.ndarray, weights: np.ndarray) -> float:
    if loss == "log_loss":
        members = np.maximum(members, CLIP, dtype=float)
        members /= members.sum(axis=2, keepdims=True)
        pooled = softmax(np.tensordot(weights, np.log(members), axes=1))
    else:
        pooled = np.tensordot(weights, members, axes=1)
    gap = weights @ row_losses(loss, y, members).mean(axis=1) - row_losses(loss, y, pooled).mean()
    return max(float(gap), 0.0)


def imitating_weights(members: np.ndarray, combined: np.ndarray) -> np.ndarray:
    """For a combiner that has no weights: those of the average that comes closest to its predictions."""
    step = combined.size // MOST_VALUES + 1
    flat = members[:, ::step].reshape(len(members), -1, 1)
    return solve_weights("squared_error", combined[::step].ravel(), flat)
