"""The composition study: Optuna picks members and a combiner, for validation score plus diversity."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import optuna

from workbench.api.records import Combiner
from workbench.compose.composition import Composition, CompositionJob, fit_composition
from workbench.data.problem import Problem
from workbench.fitting.context import LATE_AFTER, SearchContext
from workbench.fitting.member import Member
from workbench.fitting.proposal import Proposal, derive_seed, propose
from workbench.workers.executor import JobError, JobTimeout

SHORTLIST = 16
TRIALS = 24  # beyond each combiner's first turn
LAG = 4  # trial n sees results up to n - LAG, so that the number of workers changes nothing


@dataclass(frozen=True)
class Objective:
    """Both terms are in the loss's units, and become unitless as shares of the best member's loss."""

    diversity_weight: float
    best_member_loss: float

    def __call__(self, composition: Composition) -> float:
        scale = self.best_member_loss or 1.0
        return 1 - composition.loss / scale + self.diversity_weight * composition.diversity / scale


@dataclass
class Study:
    objective: Objective
    compositions: list[Composition] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    def winners(self) -> list[Composition]:
        """Each combiner's best composition, the best first."""
        best: dict[str, Composition] = {}
        for composition in sorted(self.compositions, key=self.objective, reverse=True):
            best.setdefault(composition.combiner, composition)
        return list(best.values())

    def of_combiner(self, combiner: str) -> list[Composition]:
        return [one for one in self.compositions if one.combiner == combiner]

    def details(self, composition: Composition) -> dict[str, Any]:
        return composition.details() | {"objective": self.objective(composition)}


@dataclass(frozen=True)
class Limits:
    seconds: float  # for the whole study; infinite when only trials count
    cap: float  # for one job
    stop_requested: threading.Event


def shortlist(problem: Problem, members: Sequence[Member]) -> list[Member]:
    """Those that the best average uses, then each learner's best, then the best of the rest."""
    # Copies add nothing.
    members = list({(one.recipe.learner, one.loss): one for one in reversed(members)}.values())[::-1]
    weights = problem.truth.solve(np.stack([m.predictions for m in members]))
    by_weight = [members[index] for index in np.argsort(-weights, kind="stable") if weights[index] > 0]
    by_loss = sorted(members, key=lambda member: member.loss)
    best_of_each = {member.recipe.learner: member for member in reversed(by_loss)}
    ranked = [by_loss[0], *by_weight[: SHORTLIST - 4], *sorted(best_of_each.values(), key=lambda m: m.loss), *by_loss]
    return list({member.name: member for member in ranked}.values())[:SHORTLIST]


class Composer:
    """Gives every combiner a turn on the whole shortlist, then lets Optuna choose while there is time."""

    def __init__(
        self, context: SearchContext, members: Sequence[Member], diversity_weight: float, limits: Limits, first: int = 0
    ) -> None:
        """`first` is the number of the first composition."""
        self._first = first
        self._context, self._limits, self._end = context, limits, time.monotonic() + limits.seconds
        best = shortlist(context.problem, members)
        pinned = [member for member in members if member.name in context.selected.pinned_names or member.is_outside]
        specialists = _specialists(members)
        self._members = {member.name: member for member in [*best, *pinned, *specialists]}
        self._shared = context.executor.share({name: one.predictions for name, one in self._members.items()})
        self._offered = {
            combiner.name: [member.name for member in (specialists if combiner.column_subsets else best + pinned)]
            for combiner in context.selected.combiners
        }
        self._combiners = {
            one.name: one
            for one in context.selected.combiners
            if self._offered[one.name] and (len(members) >= LATE_AFTER or not one.late)
        }
        self._study = Study(Objective(diversity_weight, best[0].loss))
        self._history: list[tuple[Proposal, float]] = []
        self._running: deque[tuple[Proposal, Future[Composition]]] = deque()
        self._turns: Counter[str] = Counter()

    def compose(self) -> Study:
        openers = [name for name, combiner in self._combiners.items() if not combiner.late]
        everyone = {f"uses {name}": True for name in self._members}
        for name in openers:
            self._submit(self._propose({"combiner": name} | everyone))
        late = [name for name in self._combiners if name not in openers]
        for number in range(TRIALS + len(late) if len(self._members) > 1 else 0):
            while len(self._running) >= (LAG if math.isinf(self._end) else self._context.executor.slots + 1):
                self._collect()
            while not (affordable := self._affordable()) and self._running:
                self._collect()
            if not affordable:
                break
            if number < TRIALS:
                self._submit(self._propose({}, affordable))
            else:
                self._submit(self._propose({"combiner": late[number - TRIALS]} | everyone))
        while self._running:
            self._collect()
        return self._study

    def _affordable(self) -> list[str]:
        """Combiners that have worked, and have time to again. One that has yet to come back may be hanging."""
        left = 0 if self._limits.stop_requested.is_set() else self._end - time.monotonic()
        took = {name: [one.seconds for one in self._study.of_combiner(name)] for name in self._combiners}
        return [name for name in took if took[name] and 2 * max(took[name]) < left and name not in self._study.failures]

    def _propose(self, preset: dict[str, Any], allowed: Sequence[str] = ()) -> Proposal:
        def suggest(trial: optuna.Trial) -> None:
            trial.suggest_categorical("combiner", list(self._combiners))
            for name in self._members:
                trial.suggest_categorical(f"uses {name}", [True, False])

        choice = propose(suggest, self._history, preset, self._seed())
        if allowed and choice.settings["combiner"] not in allowed:
            return Proposal(choice.settings | {"combiner": allowed[self._turns.total() % len(allowed)]}, choice.space)
        return choice

    def _submit(self, choice: Proposal) -> None:
        context, limits = self._context, self._limits
        combiner = self._combiners[choice.settings["combiner"]]
        job = CompositionJob(
            name=f"{combiner.name}-c{self._first + self._turns.total() + 1}",
            combiner=combiner,
            view=context.selected.views[combiner.view],
            members=self._chosen(combiner, choice),
            turn=self._turns[combiner.name],
            seed=self._seed(),
            history=[(one.proposal, self._study.objective(one)) for one in self._study.of_combiner(combiner.name)],
            seconds=min(limits.seconds, limits.cap) / 2 if math.isfinite(self._end) else math.inf,
            fixed=context.selected.fixed.get(combiner.name, {}),
        )
        self._turns[combiner.name] += 1
        self._running.append((choice, context.submit(fit_composition, self._shared, job, timeout=limits.cap)))

    def _chosen(self, combiner: Combiner, choice: Proposal) -> list[str]:
        offered, pinned = list(dict.fromkeys(self._offered[combiner.name])), self._context.selected.pinned_names
        pinned += [name for name in offered if self._members[name].is_outside]
        chosen = [name for name in offered if choice.settings[f"uses {name}"] or name in pinned]
        return chosen if len(chosen) > 1 else list(dict.fromkeys(chosen + offered))[:2]

    def _collect(self) -> None:
        choice, job = self._running.popleft()
        combiner = choice.settings["combiner"]
        try:
            self._study.compositions.append(composition := job.result())
            self._history.append((choice, self._study.objective(composition)))
        except JobError as error:
            self._history.append((choice, -math.inf))
            if not (isinstance(error, JobTimeout) and self._study.of_combiner(combiner)):
                self._study.failures.setdefault(combiner, str(error))

    def _seed(self) -> int:
        return derive_seed(self._context.problem.task.seed, 1, self._turns.total())


def _specialists(members: Sequence[Member]) -> list[Member]:
    """The best member on each subset of the columns."""
    best: dict[tuple[str, ...], Member] = {}
    for member in sorted(members, key=lambda member: member.loss):
        if member.recipe.columns:
            best.setdefault(tuple(member.recipe.columns), member)
    return list(best.values())[:SHORTLIST]
