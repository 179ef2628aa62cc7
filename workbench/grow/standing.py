"""Where the search stands after some outcomes: its ensemble, and what each trial adds to that."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from workbench.api.losses import row_losses, solve_weights
from workbench.data.problem import Problem
from workbench.fitting.member import TRIAL_WEIGHT, Member, Outcome
from workbench.fitting.proposal import History
from workbench.model.scoring import direction

LARGEST_POOL = 2 * 2**30  # bytes of fold models on disk
RECALLED = 8  # members without weight that get another chance whenever one arrives
FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class Standing:
    problem: Problem
    outcomes: tuple[Outcome, ...] = ()
    weights: dict[str, float] = field(default_factory=dict)
    evicted: frozenset[str] = frozenset()

    @cached_property
    def members(self) -> dict[str, Member]:
        """Those that a model can still use."""
        return {one.name: one.member for one in self.outcomes if one.member and one.name not in self.evicted}

    def best_member(self) -> Member:
        """By the user's metric, and among equals by the loss."""
        sign = direction(self.problem.task.metric)
        return max(self.members.values(), key=lambda one: (np.nan_to_num(sign * one.score, nan=-np.inf), -one.loss))

    def failures(self) -> dict[str, str]:
        """What first went wrong for each learner. Being late counts only for one that finished nothing."""
        working = {outcome.learner for outcome in self.outcomes if outcome.member}
        failures: dict[str, str] = {}
        for one in self.outcomes:
            if one.status in ("failed", "lost") or (one.status == "late" and one.learner not in working):
                failures.setdefault(one.learner, one.reason)
        return failures

    def ensemble(self) -> np.ndarray:
        """The predictions of the members' best weighted average."""
        return np.sum([weight * self.members[name].predictions for name, weight in self.weights.items()], axis=0)

    def row_losses(self, predictions: np.ndarray) -> np.ndarray:
        return row_losses(self.problem.task.loss, self.problem.scored_y, predictions)

    def after(self, outcome: Outcome) -> Self:
        grown = replace(self, outcomes=(*self.outcomes, outcome))
        if outcome.member is None:
            return grown
        idle = sorted((m for m in self.members.values() if m.name not in self.weights), key=lambda m: m.loss)
        names = [*self.weights, outcome.name, *(member.name for member in idle[:RECALLED])]
        stack = np.stack([grown.members[name].predictions for name in names])
        solved = solve_weights(self.problem.task.loss, self.problem.scored_y, stack)
        weights = {name: weight for name, weight in zip(names, solved.tolist(), strict=True) if weight > 0}
        return replace(grown, weights=weights, evicted=self.evicted | grown._too_many(weights))

    def of_learner(self, learner: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.learner == learner]

    def is_set_aside(self, learner: str) -> bool:
        """A lost worker is costly, so a learner that has never worked gets no second chance to lose one."""
        statuses = [outcome.status for outcome in self.of_learner(learner)]
        if "finished" not in statuses and ("lost" in statuses or "late" in statuses):
            return True
        recent = statuses[-FAILURES_IN_A_ROW:]
        return statuses.count("lost") > 1 or sum(s in ("failed", "late") for s in recent) == FAILURES_IN_A_ROW

    def weight_of(self, learner: str) -> float:
        return sum(weight for name, weight in self.weights.items() if self.members[name].recipe.learner == learner)

    def history(self, learner: str) -> History:
        """The learner's trials, each valued by what it adds to today's ensemble.

        The sampler would return for ever to trials that it knew nothing of, so the others get the worst value.
        """
        ensemble = self.ensemble() if self.weights else None
        return [
            (one.proposal, -math.inf if one.member is None or ensemble is None else self._gain(one.member, ensemble))
            for one in self.of_learner(learner)
            if one.proposal
        ]

    def _gain(self, member: Member, ensemble: np.ndarray) -> float:
        """The fall in loss from giving this member a share of the ensemble of the others."""
        weight = self.weights.get(member.name, 0.0)
        if weight > 0.999:
            return math.inf
        others = (ensemble - weight * member.predictions) / (1 - weight)
        joined = others + max(weight, TRIAL_WEIGHT) * (member.predictions - others)
        return float(self.row_losses(others).mean() - self.row_losses(joined).mean())

    def _too_many(self, weights: dict[str, float]) -> set[str]:
        """The largest members with no weight, enough of them to bring the pool within its size."""
        excess = sum(member.size for member in self.members.values()) - LARGEST_POOL
        names = set()
        for member in sorted(self.members.values(), key=lambda member: -member.size):
            if excess > 0 and member.name not in weights:
                names.add(member.name)
                excess -= member.size
        return names
