"""Choosing members, and estimating the loss of their average, without a pass over the rows.

Around the pool's best average, the loss of any other average is close to a quadratic form in its weights. That form is
exact for squared error, and under any loss for a member alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from workbench.compose.composition import NEGLIGIBLE_WEIGHT
from workbench.compose.cost import Cost, Limit
from workbench.data.posing.truth import Truth

MOST_ROWS = 20_000
RIDGE = 1e-9  # copies of a member would make the form singular


class Estimate(NamedTuple):
    """What some members would give, as shares of the loss and the cost of the pool's best average."""

    loss: float
    diversity: float
    cost: float


@dataclass(frozen=True)
class Preference:
    """Which members to choose: up to `size` of them, with the least loss + price * cost - reward * diversity."""

    size: int
    price: float = 0.0
    reward: float = 0.0
    first: int | None = None  # the member to start from
    is_equal: bool = False  # whether the weights will be equal, and not solved
    allowed: np.ndarray | None = None  # a flag for each member

    @property
    def coefficients(self) -> np.ndarray:
        """What each part of an `Estimate` counts for."""
        return np.array([1, -self.reward, self.price])


@dataclass(frozen=True)
class Screen:
    form: np.ndarray
    loss_unit: float
    cost: Cost
    cost_unit: float
    limits: Sequence[Limit]

    @classmethod
    def of(cls, truth: Truth, members: Sequence[np.ndarray], cost: Cost, limits: Sequence[Limit] = ()) -> Self:
        rows = truth.sample(MOST_ROWS // max(len(truth.loss.levels), 1))
        loss = truth.loss
        truth = truth[rows]
        stack = np.stack([one[rows] for one in members])
        y = truth.y
        weights = truth.solve(stack)
        margins = loss.clip(loss.margins(truth.y, stack))
        shares = truth.shares / len(y)
        centre = weights @ margins
        steps = margins - centre
        slope = loss.slope(y, centre)
        least = float(loss.value(y, centre) @ shares)
        margin_shares = np.resize(shares, len(centre))
        linear = steps @ (margin_shares * slope)
        # A row counts by how much its loss bends between the centre and the member.
        bends = np.maximum((loss.slope(y, centre + steps / 2) - slope) * steps, 0) * margin_shares
        directions = np.copysign(np.sqrt(bends), steps)
        lengths = np.maximum(loss.value(y, margins) @ shares - least - linear, 0)
        directions *= np.sqrt(lengths / np.maximum(bends.sum(axis=1), 1e-300))[:, None]
        form = least + (linear + linear[:, None]) / 2 + directions @ directions.T
        unit = max(least, 1e-6 * float(form.diagonal().max())) or 1.0
        return cls(form / unit, unit, cost, cost.total(np.flatnonzero(weights).tolist()) or 1.0, limits)

    def select(self, preference: Preference) -> list[int]:
        """Forward selection, and then a try at a better member for each place. It is empty if none is allowed."""
        chosen = [] if preference.first is None else [preference.first]
        chosen = chosen if chosen and self._may_join([], preference)[chosen[0]] else []
        kept = list(chosen)
        value = self._value(chosen, preference)
        for _ in range(2 * preference.size):
            grown = self._joined(chosen, preference) if len(chosen) < preference.size else chosen
            if grown is chosen:
                break
            new = self._value(grown, preference)
            if new >= value:
                break
            chosen, value = grown, new
        for member in [one for one in chosen if one not in kept]:
            swapped = self._joined([one for one in chosen if one != member], preference) if member in chosen else chosen
            if swapped == chosen:
                continue
            new = self._value(swapped, preference)
            if new < value:
                chosen, value = swapped, new
        return chosen

    def estimate(self, chosen: list[int], is_equal: bool = False) -> Estimate:
        weights = self._weights(chosen, is_equal)
        form = self.form[chosen][:, chosen]
        loss = float(weights @ form @ weights)
        return Estimate(loss, float(weights @ form.diagonal()) - loss, self.cost.total(chosen) / self.cost_unit)

    def _value(self, chosen: list[int], preference: Preference) -> float:
        return float(preference.coefficients @ self.estimate(chosen, preference.is_equal)) if chosen else np.inf

    def _joined(self, chosen: list[int], preference: Preference) -> list[int]:
        """The chosen members with the best further one, and without any that it makes needless."""
        alone = self.form.diagonal()
        shares = np.ones(len(self.form))
        losses = member_losses = alone
        if chosen:
            weights = self._weights(chosen, preference.is_equal)
            across = self.form[:, chosen] @ weights
            now = across[chosen] @ weights
            best = ((now - across) / np.maximum(now - 2 * across + alone, RIDGE)).clip(0, 1)
            shares = shares / (len(chosen) + 1) if preference.is_equal else best
            losses = (1 - shares) ** 2 * now + 2 * shares * (1 - shares) * across + shares**2 * alone
            member_losses = (1 - shares) * (alone[chosen] @ weights) + shares * alone
        costs = self.cost.with_each(chosen) / self.cost_unit
        values = preference.coefficients @ [losses, member_losses - losses, costs]
        values[(shares < NEGLIGIBLE_WEIGHT) | ~self._may_join(chosen, preference)] = np.inf
        if np.isinf(values.min()):
            return chosen
        grown = [*chosen, int(values.argmin())]
        return [one for one, weight in zip(grown, self._weights(grown, preference.is_equal), strict=True) if weight]

    def _may_join(self, chosen: list[int], preference: Preference) -> np.ndarray:
        may = np.ones(len(self.form), bool) if preference.allowed is None else preference.allowed.copy()
        may[chosen] = False
        for limit in self.limits:
            may &= limit.cost.with_each(chosen) <= limit.most
        return may

    def _weights(self, chosen: list[int], is_equal: bool) -> np.ndarray:
        if is_equal or len(chosen) == 1:
            return np.full(len(chosen), 1 / len(chosen))
        # A constant in the form moves no weight, and keeps it regular where the loss is zero.
        solved = np.linalg.solve(self.form[chosen][:, chosen] + 1 + RIDGE * np.eye(len(chosen)), np.ones(len(chosen)))
        weights = solved / solved.sum()
        if weights.min() >= NEGLIGIBLE_WEIGHT:
            return weights
        least = int(weights.argmin())
        return np.insert(self._weights(chosen[:least] + chosen[least + 1 :], is_equal), least, 0)
