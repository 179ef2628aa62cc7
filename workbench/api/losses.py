"""The smooth losses that steer a search. A new one is one more subclass of `Loss`; plugins get its name."""

from collections.abc import Sequence
from functools import cache
from typing import ClassVar

import numpy as np
import scipy

from workbench.api.errors import unknown_name

SMALLEST_PROBABILITY = 1e-7
SMALLEST_MEAN = 1e-12
PINBALL = "pinball:"
ADMITTED_AT_ONCE = 12
MOST_ROUNDS = 5

LOSSES: dict[str, "Loss"] = {}


class Loss:
    """Predictions are shaped (..., rows, outputs). The defaults suit a loss of one value's residual."""

    name: str
    estimates: ClassVar[str]  # the prediction with the least loss: "probabilities", "mean", "median" or "quantiles"
    degree: ClassVar[float] = 1  # values that are c times as large have c ** degree times the loss
    has_corner: ClassVar[bool] = False  # its slope jumps at a margin of 0
    is_positive: ClassVar[bool] = False  # it needs predictions above zero, so it is fitted through a logarithm
    stand_in: ClassVar[str | None] = None  # the loss that members are fitted on, if learners do not have this one
    levels: tuple[float, ...] = ()  # of the quantiles that it estimates

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            LOSSES[cls.name] = cls()

    @property
    def family(self) -> str:
        """Its name without any parameters, as people are told it."""
        return self.name.partition(":")[0]

    def value(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def slope(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def best_constant(self, y: np.ndarray, weights: np.ndarray | None, outputs: int) -> np.ndarray:
        raise NotImplementedError

    def refusal(self, y: np.ndarray) -> str | None:
        """Why these targets cannot be used, as the end of a sentence about them."""
        return None

    def fitting_weights(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        """The rows' weights for a plugin's `fit`, under which the stand-in comes closest to this loss."""
        return weights

    def margins(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """The one number for each row that the loss depends on. An average's margin is the average margin."""
        return np.subtract(predictions[..., 0], y, dtype=float)

    def clip(self, margins: np.ndarray) -> np.ndarray:
        """The margins, kept to where the loss is finite."""
        return margins

    def link(self, predictions: np.ndarray) -> np.ndarray:
        """The predictions on the scale where averaging splits the loss exactly into members' loss and diversity."""
        return predictions

    def inverse_link(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def divergence(self, centre: np.ndarray, others: np.ndarray) -> np.ndarray | None:
        """For each row, how far `others` lie from their pool, if the loss can say that without the target."""
        return None

    def compact(self, y: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Targets and predictions with the same losses, but without the outputs that do not count."""
        return y, predictions


class SquaredError(Loss):
    name = "squared_error"
    estimates = "mean"
    degree = 2

    def value(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return margins**2

    def slope(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return 2 * margins

    def best_constant(self, y: np.ndarray, weights: np.ndarray | None, outputs: int) -> np.ndarray:
        return np.array([np.average(y, weights=weights)])

    def divergence(self, centre: np.ndarray, others: np.ndarray) -> np.ndarray:
        return ((others - centre) ** 2).sum(axis=-1)


class AbsoluteError(Loss):
    name = "absolute_error"
    estimates = "median"
    has_corner = True

    def value(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return np.abs(margins)

    def slope(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return np.sign(margins)

    def best_constant(self, y: np.ndarray, weights: np.ndarray | None, outputs: int) -> np.ndarray:
        return np.quantile(y, [0.5], weights=shares_of(y, weights), method="inverted_cdf")


class RelativeError(AbsoluteError):
    """Absolute error as a share of the target, which is absolute error under weights."""

    name = "relative_error"
    degree = 0
    stand_in = AbsoluteError.name

    def value(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return np.abs(margins / y)

    def slope(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return np.sign(margins) / np.abs(y)

    def best_constant(self, y: np.ndarray, weights: np.ndarray | None, outputs: int) -> np.ndarray:
        return super().best_constant(y, self.fitting_weights(y, weights), outputs)

    def refusal(self, y: np.ndarray) -> str | None:
        zeros = int((y == 0).sum())
        return f"is 0 in {zeros:,} rows, and no error is a share of 0. The metric wape allows that" if zeros else None

    def fitting_weights(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return shares_of(y, shares_of(y, weights) / np.abs(y))


class Deviance(Loss):
    """The loss for a target whose variance grows with its mean. The margin is the predicted mean itself."""

    estimates = "mean"
    is_positive = True

    def slope(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        means = self.clip(margins)
        return 2 * (means - y) * means ** (self.degree - 2)

    def best_constant(self, y: np.ndarray, weights: np.ndarray | None, outputs: int) -> np.ndarray:
        return np.array([np.average(y, weights=weights)])

    def refusal(self, y: np.ndarray) -> str | None:
        return "has negative values, and this metric is for counts and amounts" if y.min() < 0 else None

    def margins(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return predictions[..., 0]

    def clip(self, margins: np.ndarray) -> np.ndarray:
        return np.maximum(margins, SMALLEST_MEAN)


class Poisson(Deviance):
    name = "poisson"

    def value(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return 2 * scipy.special.kl_div(y, self.clip(margins))


class Tweedie(Deviance):
    """The deviance of the power 1.5, for amounts that are often exactly zero."""

    name = "tweedie"
    degree = 0.5

    def value(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        roots = np.sqrt(self.clip(margins))
        return 4 * (np.sqrt(y) - roots) ** 2 / roots


class Pinball(Loss):
    """The mean over its levels, which have one output each. Its margins are one level's after another's."""

    estimates = "quantiles"
    has_corner = True
    stand_in = SquaredError.name

    def __init__(self, levels: Sequence[float]) -> None:
        self.name = pinball_name(levels)
        self.levels = tuple(levels)

    def value(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return self._by_level(margins * self.slope(y, margins)).sum(axis=-2)

    def slope(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        slopes = (self._by_level(margins) > 0) - np.array(self.levels)[:, None]
        return slopes.reshape(margins.shape) / len(self.levels)

    def best_constant(self, y: np.ndarray, weights: np.ndarray | None, outputs: int) -> np.ndarray:
        return np.quantile(y, self.levels, weights=weights, method="inverted_cdf")

    def margins(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return np.subtract(predictions.swapaxes(-1, -2), y, dtype=float).reshape(*predictions.shape[:-2], -1)

    def _by_level(self, margins: np.ndarray) -> np.ndarray:
        return margins.reshape(*margins.shape[:-1], len(self.levels), -1)


class LogLoss(Loss):
    """Its margin is the true class's probability."""

    name = "log_loss"
    estimates = "probabilities"

    def value(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return -np.log(self.clip(margins))

    def slope(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return -1 / self.clip(margins)

    def best_constant(self, y: np.ndarray, weights: np.ndarray | None, outputs: int) -> np.ndarray:
        counts = np.maximum(np.bincount(y, shares_of(y, weights), outputs), 0.5)
        return counts / counts.sum()

    def margins(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return predictions[..., np.arange(len(y)), y]

    def clip(self, margins: np.ndarray) -> np.ndarray:
        return np.maximum(margins, SMALLEST_PROBABILITY, dtype=float, order="C")

    def link(self, predictions: np.ndarray) -> np.ndarray:
        return np.log(predictions)

    def inverse_link(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores)

    def divergence(self, centre: np.ndarray, others: np.ndarray) -> np.ndarray:
        return (centre * np.log(centre / others)).sum(axis=-1)

    def compact(self, y: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros_like(y), self.margins(y, predictions)[..., None]


def pinball_name(levels: Sequence[float]) -> str:
    return PINBALL + ",".join(map(repr, levels))


def middle(levels: Sequence[float]) -> int:
    """The output that stands for a model's value: the quantile nearest the median, or else the only one."""
    return min(range(len(levels)), key=lambda index: abs(levels[index] - 0.500001), default=0)


@cache
def get_loss(name: str) -> Loss:
    """Look up the loss that `task.loss` names.

    Parameters
    ----------
    name : str
        "log_loss", "squared_error", "absolute_error", "relative_error", "poisson", "tweedie", or one such as
        "pinball:0.9".

    Returns
    -------
    Loss
        `margins(y, predictions)` gives the number for each row that the loss depends on, and `value(y, margins)` and
        `slope(y, margins)` the loss and its derivative there. `compact(y, predictions)` drops the outputs that do not
        count. It `estimates` "probabilities", the "mean", the "median", or "quantiles" at its `levels`. It
        `is_positive` if predictions must be, and values that are c times as large have c ** `degree` times the loss.

    Examples
    --------
    >>> import numpy as np
    >>> loss, y = workbench.get_loss("squared_error"), np.array([1.0, 2.0])
    >>> loss.estimates
    'mean'
    >>> loss.slope(y, loss.margins(y, np.array([[1.5], [1.0]]))).tolist()
    [1.0, -2.0]
    """
    if str(name).startswith(PINBALL):
        return Pinball([float(level) for level in name.removeprefix(PINBALL).split(",")])
    if name not in LOSSES:
        raise unknown_name("loss", str(name), LOSSES)
    return LOSSES[name]


def row_losses(loss: str, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Compute each row's loss.

    Parameters
    ----------
    loss : str
        The loss's name, such as `task.loss`.
    y : array of shape (rows,)
        The true values, or classes 0..k-1.
    predictions : array of shape (..., rows, outputs)
        Those of one member, or of several.

    Returns
    -------
    array of shape (..., rows)

    Examples
    --------
    >>> import numpy as np
    >>> workbench.row_losses("absolute_error", np.array([1.0, 2.0]), np.array([[1.5], [4.0]])).tolist()
    [0.5, 2.0]
    """
    return get_loss(loss).value(y, get_loss(loss).margins(y, predictions))


def solve_weights(
    loss: str, y: np.ndarray, predictions: np.ndarray, sample_weight: np.ndarray | None = None
) -> np.ndarray:
    """Find the weights under which the members' average has the least loss.

    Parameters
    ----------
    loss : str
        The loss's name, such as `task.loss`.
    y : array of shape (rows,)
        The true values, or classes 0..k-1.
    predictions : array of shape (members, rows, outputs)
        The members' predictions.
    sample_weight : array of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    array of shape (members,)
        None is negative, and they sum to 1.

    Examples
    --------
    >>> import numpy as np
    >>> y = np.arange(5.0)
    >>> members = np.stack([y + 1, y - 3])[..., None]
    >>> workbench.solve_weights("squared_error", y, members).round(2).tolist()
    [0.75, 0.25]
    """
    chosen = get_loss(loss)
    members = chosen.clip(chosen.margins(y, predictions))
    shares = np.full(len(y), 1 / len(y)) if sample_weight is None else sample_weight / sample_weight.sum()
    alone = chosen.value(y, members) @ shares  # each member's own loss
    margin_shares = np.resize(shares, members.shape[1])

    def objective(weights: np.ndarray, members: np.ndarray) -> tuple[float, np.ndarray]:
        pooled = weights @ members
        gradient = members @ (margin_shares * chosen.slope(y, pooled))
        return chosen.value(y, pooled) @ shares / alone.min(), gradient / alone.min()

    weights = np.zeros(len(members))
    weights[alone.argmin()] = 1
    sum_is_one = {"type": "eq", "fun": lambda weights: weights.sum() - 1, "jac": np.ones_like}
    # Few members get any weight, so solve for a handful, and admit those that would still lower the loss.
    for _ in range(MOST_ROUNDS if alone.min() > 0 else 0):
        slopes = members @ (margin_shares * chosen.slope(y, weights @ members))
        wanted = np.flatnonzero((weights == 0) & (slopes < weights @ slopes - 1e-4 * alone.min()))
        if not len(wanted):
            break
        active = np.union1d(np.flatnonzero(weights), wanted[np.argsort(slopes[wanted])][:ADMITTED_AT_ONCE])
        start = 0.8 * weights[active] + 0.2 / len(active)  # log loss is too steep at a corner to start from
        bounds = [(0, 1)] * len(active)
        found = scipy.optimize.minimize(
            objective, start, (members[active],), "SLSQP", True, bounds=bounds, constraints=sum_is_one
        ).x
        found[found < 1e-6] = 0
        if found.sum() > 0:
            weights[active] = found / found.sum()
    return weights


def shares_of(y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The rows' weights, with a mean of 1."""
    return np.ones(len(y)) if weights is None else weights / weights.mean()


def softmax(logits: np.ndarray) -> np.ndarray:
    # With classes along the first axis, numpy reduces over few of them several times faster.
    by_class = logits.T.copy()
    by_class = np.exp(by_class - by_class.max(axis=0))
    return (by_class / by_class.sum(axis=0)).T.copy()
