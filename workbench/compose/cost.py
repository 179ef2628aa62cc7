"""What a set of members costs to serve, and the user's limits on that."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from workbench.fitting.member import Member, RowTiming


@dataclass(frozen=True)
class Cost:
    """Each member has a cost of its own, and that of a view, which members share."""

    names: list[str]
    own: np.ndarray
    shared: np.ndarray
    views: np.ndarray  # a number for each member, equal for those that share

    @classmethod
    def summed(cls, costs: Mapping[str, float]) -> Self:
        return cls(list(costs), np.array(list(costs.values())), np.zeros(len(costs)), np.arange(len(costs)))

    @classmethod
    def of_timings(cls, timings: Mapping[str, RowTiming], models: int) -> Self:
        """Milliseconds for one row, when each member has this many models."""
        views = np.unique([one.view_key or name for name, one in timings.items()], return_inverse=True)[1]
        own, shared = models * np.array([(one.estimator_ms, one.view_ms) for one in timings.values()]).T
        medians = np.array([np.median(shared[views == view]) for view in views])
        return cls(list(timings), own, medians, views)

    def among(self, names: Sequence[str]) -> "Cost":
        places = [self.names.index(name) for name in names]
        return Cost(list(names), self.own[places], self.shared[places], self.views[places])

    def of(self, names: Collection[str]) -> float:
        return self.total([self.names.index(name) for name in names])

    def total(self, places: list[int]) -> float:
        shared = dict(zip(self.views[places].tolist(), self.shared[places].tolist(), strict=True))
        return float(self.own[places].sum() + sum(shared.values()))

    def with_each(self, places: list[int]) -> np.ndarray:
        """The total of these members and one more, for each member in turn."""
        is_paid = (self.views == self.views[places][:, None]).any(axis=0)
        return self.total(places) + self.own + np.where(is_paid, 0, self.shared)


@dataclass(frozen=True)
class Limit:
    cost: Cost
    most: float


@dataclass(frozen=True)
class Allowance:
    """The milliseconds that a model's members may take between them, as far as fitting them has shown their times."""

    row_ms: float
    thousand_rows_ms: float
    models: int  # of each member

    def share_of(self, members: Sequence[Member]) -> float:
        """How much of the tighter limit these members take."""
        timings = {one.name: one.timing or RowTiming(0.0) for one in members}
        row_ms = Cost.of_timings(timings, self.models).of(timings)
        thousand_rows_ms = self.models * sum(1e6 * one.row_seconds for one in members)
        return max(row_ms / self.row_ms, thousand_rows_ms / self.thousand_rows_ms)


@dataclass(frozen=True)
class ModelTiming:
    """A finished model's time for one row, beside the sum of its parts' times."""

    reading_ms: float
    estimated_ms: float
    measured_ms: float

    def corrected(self, estimate_ms: float) -> float:
        """What another model should take. Parts slow each other down, so one with fewer gets less of a surcharge."""
        factor = self.measured_ms / self.estimated_ms
        if factor <= 1:  # the machine has become quicker, for all models alike
            return estimate_ms * factor
        likeness = np.interp(estimate_ms, [min(self.reading_ms, self.estimated_ms), self.estimated_ms], [0, 1])
        return estimate_ms * factor ** float(likeness)


@dataclass(frozen=True)
class Serving:
    """The costs of a pool's members."""

    latency: Cost  # in milliseconds for one row
    reading_ms: float  # what any model takes to read a row and to answer
    megabytes: Cost
    # What choices go by. It is `latency`, unless they must be repeatable: then it may be a count of members.
    judged: Cost
    is_repeatable: bool
    limits: Mapping[str, Limit] = field(default_factory=dict)  # by option

    def allows(self, names: Collection[str]) -> bool:
        return all(limit.cost.of(names) <= limit.most for limit in self.limits.values())
