"""Where the search stands after some outcomes: its ensemble, and what each trial adds to that."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from workbench.compose.composition import NEGLIGIBLE_WEIGHT
from workbench.compose.cost import Allowance
from workbench.data.posing.problem import Problem
from workbench.fitting.member import Member, Outcome
from workbench.fitting.proposal import History
from workbench.fitting.training import TRIAL_WEIGHT
from workbench.grow.budget import predicting_seconds, shuffling_seconds
from workbench.grow.refits import makespan, refits_of
from workbench.model.scoring import direction

LARGEST_POOL = 2 * 2**30  # bytes of fold models on disk
MOST_PREDICTIONS = 256 * 2**20  # bytes, in memory and on disk
RECALLED = 8  # members without weight that get another chance whenever one arrives
REMEMBERED = 40  # of a learner's latest trials, which its study sees beside those with weight
FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class PoolState:
    problem: Problem
    outcomes: tuple[Outcome, ...] = ()
    weights: dict[str, float] = field(default_factory=dict)
    evicted: frozenset[str] = frozenset()
    allowance: Allowance | None = None  # which the members with weight keep to between them

    @classmethod
    def of(cls, problem: Problem, outcomes: Sequence[Outcome], unusable: Collection[str] = ()) -> Self:
        """The state of members that are already there."""
        state = cls(problem, tuple(outcomes), evicted=frozenset(unusable))
        return replace(state, weights=state._solved(list(state.members))) if state.members else state

    def within(self, allowance: Allowance | None) -> Self:
        """The state with its weights held to this allowance, from now on."""
        state = replace(self, allowance=allowance)
        return replace(state, weights=state._solved(list(state.members))) if allowance and state.members else state

    @cached_property
    def members(self) -> dict[str, Member]:
        """The members that a model can still use, by name."""
        return {one.name: one.member for one in self.outcomes if one.member and one.name not in self.evicted}

    @cached_property
    def ensemble(self) -> np.ndarray:
        """The predictions of the members' best weighted average."""
        return np.sum([weight * self.members[name].predictions for name, weight in self.weights.items()], axis=0)

    def best_member(self, among: Collection[Member] = ()) -> Member:
        """Return the best member by the user's metric, and among equals by the loss."""
        sign = direction(self.problem.task.metric)
        members = among or self.members.values()
        return max(members, key=lambda one: (-math.inf if math.isnan(one.score) else sign * one.score, -one.loss))

    def failures(self) -> dict[str, str]:
        """What first went wrong for each learner. Being late counts only for one that finished nothing."""
        working = {outcome.learner for outcome in self.outcomes if outcome.member}
        failures: dict[str, str] = {}
        for one in self.outcomes:
            if one.status in ("failed", "lost") or (one.status == "late" and one.learner not in working):
                failures.setdefault(one.learner, one.reason)
        return failures

    def after(self, outcome: Outcome) -> Self:
        """Return the state with one more outcome, and the weights solved again."""
        grown = replace(self, outcomes=(*self.outcomes, outcome))
        if outcome.member is None:
            return grown
        idle = sorted((m for m in self.members.values() if m.name not in self.weights), key=lambda m: m.loss)
        weights = grown._solved([*self.weights, outcome.name, *(member.name for member in idle[:RECALLED])])
        leaving = grown._too_many(weights)
        outcomes = tuple(_emptied(one) if one.name in leaving else one for one in grown.outcomes)
        return replace(grown, outcomes=outcomes, weights=weights, evicted=self.evicted | leaving)

    def of_learner(self, learner: str) -> list[Outcome]:
        return self._by_learner.get(learner, [])

    def is_set_aside(self, learner: str) -> bool:
        """A lost worker is costly, so a learner that has never worked gets no second chance to lose one."""
        statuses = [outcome.status for outcome in self.of_learner(learner)]
        if "finished" not in statuses and ("lost" in statuses or "late" in statuses):
            return True
        recent = statuses[-FAILURES_IN_A_ROW:]
        is_lossy = statuses.count("lost") > 1 + len(statuses) // 20
        return is_lossy or sum(status in ("failed", "late") for status in recent) == FAILURES_IN_A_ROW

    def weight_of(self, learner: str) -> float:
        return sum(weight for name, weight in self.weights.items() if self.members[name].recipe.learner == learner)

    def finishing(self, slots: int, budget: float) -> float:
        """The seconds that the members with weight will need on this many workers, once the search has chosen."""
        shuffling = shuffling_seconds(self.problem, self._weighty, slots, budget)
        return self.refitting(slots, budget) + shuffling + predicting_seconds(self.problem, self._weighty, budget)

    def refitting(self, slots: int, budget: float) -> float:
        """The part of those seconds that is for fitting them on all rows."""
        refits = refits_of(self.problem, self._weighty, self.weights, max(slots, 1) * budget)
        return makespan((refit.seconds for refit in refits if refit.is_due), slots)

    def history(self, learner: str) -> History:
        """The learner's trials, each valued by what it adds to today's ensemble.

        The sampler would return for ever to trials that it knew nothing of, so the others get the worst value.
        """
        outcomes = self.of_learner(learner)
        kept = [one for one in outcomes[:-REMEMBERED] if one.name in self.weights] + outcomes[-REMEMBERED:]
        return [(one.proposal, self.value_of(one.name)) for one in kept if one.proposal]

    def value_of(self, name: str) -> float:
        """The fall in loss from giving this member a share of the ensemble of the others."""
        if name not in self.members or self._is_too_slow([name]):
            return -math.inf
        weight = self.weights.get(name, 0.0)
        if weight > 0.999:
            return math.inf
        truth = self.problem.truth
        predictions = self.members[name].predictions
        others = (self.ensemble - weight * predictions) / (1 - weight) if weight else self.ensemble
        joined = others + max(weight, TRIAL_WEIGHT) * (predictions - others)
        return (truth.mean_loss(others) if weight else self._loss) - truth.mean_loss(joined)

    @cached_property
    def _weighty(self) -> list[Member]:
        """Those with next to no weight are left out, since no composition keeps them."""
        least = min(NEGLIGIBLE_WEIGHT, max(self.weights.values(), default=0))
        return [self.members[name] for name, weight in self.weights.items() if weight >= least]

    @cached_property
    def _loss(self) -> float:
        return self.problem.truth.mean_loss(self.ensemble)

    @cached_property
    def _by_learner(self) -> dict[str, list[Outcome]]:
        outcomes = defaultdict(list)
        for outcome in self.outcomes:
            outcomes[outcome.learner].append(outcome)
        return outcomes

    def _solved(self, names: list[str]) -> dict[str, float]:
        """The best weights. Under an allowance, the members that give least for their time leave until it is kept."""
        fastest = min(names, key=lambda name: self._share([name]))
        names = [name for name in names if name == fastest or not self._is_too_slow([name])]
        solved = self.problem.truth.solve(np.stack([self.members[name].predictions for name in names]))
        weights = {name: weight for name, weight in zip(names, solved.tolist(), strict=True) if weight > 0}
        if len(weights) == 1 or not self._is_too_slow(weights):
            return weights
        dearest = max(weights, key=lambda name: self._share([name]) / weights[name])
        return self._solved([name for name in weights if name != dearest])

    def _share(self, names: Collection[str]) -> float:
        return self.allowance.share_of([self.members[name] for name in names]) if self.allowance else 0.0

    def _is_too_slow(self, names: Collection[str]) -> bool:
        return self._share(names) > 1

    def _too_many(self, weights: dict[str, float]) -> set[str]:
        """Members with no weight, enough to bring the pool within its sizes: the largest, and then the worst."""
        idle = [one for one in self.members.values() if one.name not in weights and not one.is_outside]
        names = set()
        excess = sum(member.size for member in self.members.values()) - LARGEST_POOL
        for member in sorted(idle, key=lambda member: -member.size):
            if excess <= 0:
                break
            names.add(member.name)
            excess -= member.size
        room = max(MOST_PREDICTIONS // self.members[next(iter(weights))].predictions.nbytes - len(weights), RECALLED)
        kept = sorted((one for one in idle if one.name not in names), key=lambda member: member.loss)
        return names | {member.name for member in kept[room:]}


def _emptied(outcome: Outcome) -> Outcome:
    return replace(outcome, member=outcome.member and replace(outcome.member, predictions=np.empty(0)))
