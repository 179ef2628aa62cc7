"""The smooth losses that steer a search. `loss` is always a value of `Task.loss`."""

import numpy as np
from scipy.optimize import minimize

SMALLEST_PROBABILITY = 1e-7
ADMITTED_AT_ONCE = 12
MOST_ROUNDS = 5


def row_losses(loss: str, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Each row's loss: predictions shaped (..., rows, outputs) give (..., rows)."""
    return _loss_of(loss, _essence(loss, y, predictions))


def solve_weights(
    loss: str, y: np.ndarray, predictions: np.ndarray, sample_weight: np.ndarray | None = None
) -> np.ndarray:
    """The weights, none negative and summing to 1, whose average of the members has the least loss.

    `predictions` is shaped (members, rows, outputs).
    """
    members = _essence(loss, y, predictions)
    shares = np.full(len(y), 1 / len(y)) if sample_weight is None else sample_weight / sample_weight.sum()
    alone = _loss_of(loss, members) @ shares
    weights = np.zeros(len(members))
    weights[alone.argmin()] = 1
    # Few members get any weight, so solve for a handful, and admit those that would still lower the loss.
    for _ in range(MOST_ROUNDS if alone.min() > 0 else 0):
        slopes = members @ (shares * _slope_of(loss, weights @ members))
        wanted = np.flatnonzero((weights == 0) & (slopes < weights @ slopes - 1e-4 * alone.min()))
        if not len(wanted):
            break
        active = np.union1d(np.flatnonzero(weights), wanted[np.argsort(slopes[wanted])][:ADMITTED_AT_ONCE])
        weights[active] = _solve(loss, members[active], shares, weights[active], alone.min())
    return weights


def _solve(loss: str, members: np.ndarray, shares: np.ndarray, start: np.ndarray, scale: float) -> np.ndarray:
    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        pooled = weights @ members
        gradient = members @ (shares * _slope_of(loss, pooled))
        return _loss_of(loss, pooled) @ shares / scale, gradient / scale

    sum_is_one = {"type": "eq", "fun": lambda weights: weights.sum() - 1, "jac": np.ones_like}
    inside = 0.8 * start + 0.2 / len(start)  # log loss is too steep at a corner to start from
    bounds = [(0, 1)] * len(members)
    found = minimize(objective, inside, jac=True, method="SLSQP", bounds=bounds, constraints=sum_is_one).x
    found[found < 1e-6] = 0
    return found / found.sum() if found.sum() > 0 else start


def _essence(loss: str, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """The one number a row that the loss depends on: the true class's probability, or the residual."""
    if loss == "log_loss":
        return np.maximum(predictions[..., np.arange(len(y)), y], SMALLEST_PROBABILITY, dtype=float, order="C")
    return np.subtract(predictions[..., 0], y, dtype=float)


def _loss_of(loss: str, essence: np.ndarray) -> np.ndarray:
    if loss == "log_loss":
        return -np.log(np.maximum(essence, SMALLEST_PROBABILITY))
    return np.abs(essence) if loss == "absolute_error" else essence**2


def _slope_of(loss: str, essence: np.ndarray) -> np.ndarray:
    if loss == "log_loss":
        return -1 / np.maximum(essence, SMALLEST_PROBABILITY)
    return np.sign(essence) if loss == "absolute_error" else 2 * essence
