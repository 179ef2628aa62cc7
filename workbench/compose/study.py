"""What the composition study has found."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from optuna.trial import FrozenTrial

from workbench.api.aliases import Json
from workbench.compose.composition import Composition
from workbench.compose.cost import Serving

FEATURES_COST = 1.05  # in a repeatable choice, a combiner that reads the features makes a model this much dearer
REWARDED_LOSS = 1.5  # times the best member's. Beyond it, diversity comes from bad members, and earns nothing


@dataclass(frozen=True)
class Objective:
    """Both terms are in the loss's units, and become unitless as shares of the best member's loss."""

    diversity_weight: float
    best_member_loss: float

    def __call__(self, composition: Composition) -> float:
        scale = self.best_member_loss or 1.0
        weight = self.diversity_weight if composition.loss <= REWARDED_LOSS * self.best_member_loss else 0
        return 1 - composition.loss / scale + weight * composition.diversity / scale


@dataclass
class Study:
    objective: Objective
    serving: Serving
    compositions: list[Composition] = field(default_factory=list)
    openers: list[Composition] = field(default_factory=list)  # each combiner's first
    trials: list[FrozenTrial] = field(default_factory=list)  # those that were only screened too
    failures: dict[str, str] = field(default_factory=dict)

    def winners(self, among: Iterable[Composition] | None = None) -> list[Composition]:
        """Each combiner's best composition, the best first."""
        best: dict[str, Composition] = {}
        for composition in sorted(self.compositions if among is None else among, key=self.objective, reverse=True):
            best.setdefault(composition.combiner, composition)
        return list(best.values())

    def latency_ms(self, compositions: Sequence[Composition], members: Collection[str] = ()) -> float:
        """The time for one row of a model with these compositions, and any further members."""
        own = sum(one.combiner_ms for one in compositions)
        return self.serving.reading_ms + self.serving.latency.of({*members, *members_of(compositions)}) + own

    def cost(self, compositions: Sequence[Composition]) -> float:
        """Return the cost that choices go by."""
        if not self.serving.is_repeatable:
            return self.latency_ms(compositions)
        factor = FEATURES_COST ** sum(one.reads_features for one in compositions)
        return factor * self.serving.judged.of(members_of(compositions))

    def details(self, composition: Composition) -> Json:
        megabytes = self.serving.megabytes.of(composition.weights) + len(composition.pickled) / 2**20
        costs = {"latency_ms": _rounded(self.latency_ms([composition])), "megabytes": _rounded(megabytes)}
        return composition.details() | {"objective": self.objective(composition)} | costs


def members_of(compositions: Iterable[Composition]) -> list[str]:
    return list(dict.fromkeys(name for one in compositions for name in one.weights))


def _rounded(value: float) -> float:
    """Further digits would be noise, and would put points on the front that are no cheaper."""
    return float(f"{value:.2g}")
