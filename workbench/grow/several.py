"""Growing several targets' pools at once, on one set of workers and one budget."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

from workbench.api.records import DEFAULT_VIEW
from workbench.fitting.context import SearchContext, member_name, number_of
from workbench.fitting.joint import JointFit, fit_joint, fit_of
from workbench.fitting.member import Member, MemberJob, Outcome
from workbench.fitting.proposal import derive_seed
from workbench.fitting.refit import refit_seconds
from workbench.fitting.training import fit_member
from workbench.grow.arms import Arm, Arms
from workbench.grow.budget import Budget, predicting_seconds
from workbench.grow.grower import (
    CAP_SHARE,
    CELLS_A_SECOND,
    FIRST_MEMBER_SECONDS,
    GRACE_SECONDS,
    LAG,
    LONE_FIT_SHARE,
    MEMBER_SHARE,
    POLL_SECONDS,
)
from workbench.grow.refits import makespan
from workbench.grow.schedule import sample_size
from workbench.grow.state import PoolState
from workbench.workers.executor import JobError, JobTimeout, WorkerLost

JOINT_SHARE = 0.2  # of the growing time, for one joint fit to aim at
USUAL_TARGETS = 4  # beyond which the default budget grows
# One worker's seconds for each target, on a small table.
STUDY_SECONDS = 0.5
MODEL_SECONDS = 0.45  # from its blend to its files, but for the next
EXPECTING_SECONDS = 1.0  # for its expected score, from all the usual resamples
EXPECTING_SHARE = 0.08  # of the budget, beyond which fewer are drawn
LEAST_EFFORT = 0.3
FULL_ROWS = 1500  # from which resampling takes all of that time
SLOWING_ROWS = 30_000  # on which making its model takes twice as long
MOST_FINISHING = 0.4  # of the budget


@dataclass(frozen=True)
class SharedBudget(Budget):
    """Composing and finishing take their time for each target."""

    targets: int = 1
    slots: int = 1
    rows: int = 0

    @classmethod
    def of(cls, budget: Budget, context: SearchContext, targets: int) -> "SharedBudget":
        seconds = budget.seconds
        if budget.stops_when_flat:  # it is the default
            seconds = 10 * round(seconds * max(math.sqrt(targets / USUAL_TARGETS), 1) / 10)
        shared: dict[str, Any] = vars(budget) | {"seconds": seconds}
        return cls(**shared, targets=targets, slots=context.executor.slots, rows=len(context.problem.scored))

    @property
    def effort(self) -> float:
        """The share of the usual resamples that each target's expected score gets."""
        affordable = EXPECTING_SHARE * self.seconds * self.slots / (self.targets * EXPECTING_SECONDS)
        return max(min(affordable, 1.0), LEAST_EFFORT)

    @property
    def modelling(self) -> float:
        """The seconds for making all targets' models, once they are composed."""
        each = MODEL_SECONDS * (1 + self.rows / SLOWING_ROWS) + self.effort * EXPECTING_SECONDS * min(
            self.rows / FULL_ROWS, 1
        )
        return self.targets * each / min(self.slots, self.targets)

    @property
    def composing(self) -> float:
        studying = max(self.targets * STUDY_SECONDS / self.slots, super().composing)
        return min(studying + self.modelling, MOST_FINISHING * self.seconds)

    @property
    def explaining(self) -> float:
        return super().explaining * min(1 + self.targets / 50, 2)


class RunningJob(NamedTuple):
    arm: Arm
    job: MemberJob
    since: float


class SeveralGrower:
    """Submits fits, for one target or for all, and folds their outcomes into the targets' pools."""

    def __init__(
        self,
        joint: SearchContext,
        contexts: Sequence[SearchContext],
        budget: Budget,
        on_fit: Callable[[JointFit, int | None, Sequence[PoolState]], None],
    ) -> None:
        """`on_fit` hears of each job's result, its target if it has one, and all targets' new states."""
        self._joint = joint
        self._contexts = contexts
        self._budget = budget
        self._on_fit = on_fit
        self._window = budget.growing_ends - time.monotonic()
        self._running: dict[Future[Any], RunningJob] = {}
        self._finishing = 0.0

    def grow(self, starts: Sequence[PoolState], members: float, first: int = 0) -> list[PoolState]:
        """Grow until the time is spent, or this many members. A joint fit counts once for each target.

        `first` is the first job's number.
        """
        self._arms = Arms(self._joint.selected.learners, [one.selected for one in self._contexts], starts)
        self._members_left = members
        self._numbers = count(first)
        while True:
            if self._joint.executor.trouble and all(state.members for state in self._arms.states):
                self._budget.stop_requested.set()
            self._fill_slots()
            if not self._running:
                return self._arms.states
            for future in self._due():
                running = self._running.pop(future)
                result = self._result(future, running)
                if self._budget.is_timed and all(state.members for state in self._arms.states):
                    self._fill_slots()  # since taking a joint fit's members is slow
                self._take(running.arm, result)

    def _due(self) -> list[Future[Any]]:
        """The jobs to take now. Without a clock they are taken one at a time, in order, so that a search repeats."""
        awaited = list(self._running) if self._budget.is_timed else [next(iter(self._running))]
        done = wait(awaited, POLL_SECONDS, FIRST_COMPLETED).done
        is_late = self._seconds_left() < -GRACE_SECONDS and all(state.members for state in self._arms.states)
        if is_late or self._budget.stop_requested.is_set():
            return list(self._running)
        return [future for future in awaited if future in done]

    def _seconds_left(self) -> float:
        return self._budget.growing_ends - time.monotonic() - self._finishing

    def _fill_slots(self) -> None:
        budget = self._budget
        while len(self._running) < (self._joint.executor.slots if budget.is_timed else LAG):
            is_flat = budget.stops_when_flat and self._arms.are_flat
            if budget.stop_requested.is_set() or self._members_left <= 0 or is_flat:
                return
            running = [one.arm for one in self._running.values()]
            arm = self._arms.next(self._seconds_left(), self._members_left >= len(self._contexts), running)
            if arm is None:
                return
            self._submit(arm)

    def _submit(self, arm: Arm) -> None:
        context = self._joint if arm.target is None else self._contexts[arm.target]
        problem, selected, learner = context.problem, context.selected, arm.learner
        states = self._arms.states
        state = states[arm.target or 0]
        number = next(self._numbers)
        seed = derive_seed(problem.task.seed, 0, number)
        seconds, cap = self._limits(arm, context) if self._budget.is_timed else (math.inf, context.hung_after)
        turn = self._arms.turns[arm.key]
        job = MemberJob(member_name(arm.kind, number), learner, selected.views_of(learner), seed, turn, cap=cap)
        job = replace(job, seconds=seconds, rows=sample_size(state, arm.kind, seconds))
        if arm.target is None:
            views = {**job.views, DEFAULT_VIEW: selected.views[DEFAULT_VIEW]}
            job = replace(job, views=views, history=_joint_history(states, arm.kind))
        else:
            columns = selected.columns_for(len(state.outcomes), problem.table.columns, seed)
            is_wanted_anyway = columns or (learner.name in selected.own and not turn)
            may_drop = self._budget.trials is None and state.weights and len(problem.splits) > 2
            ensemble = state.ensemble if may_drop and not is_wanted_anyway else None
            fixed = selected.fixed.get(learner.name, {})
            job = replace(job, history=state.history(arm.kind), ensemble=ensemble, fixed=fixed, columns=columns)
        future = context.submit(fit_joint if arm.target is None else fit_member, job, timeout=cap)
        self._running[future] = RunningJob(arm, job, time.monotonic())
        self._arms.turns[arm.key] += 1
        self._members_left -= len(states) if arm.target is None else 1

    def _limits(self, arm: Arm, context: SearchContext) -> tuple[float, float]:
        """Return the seconds for a fit to aim at, and those after which it is killed."""
        problem = context.problem
        left = self._seconds_left()
        share = MEMBER_SHARE * min(2 * context.executor.slots / len(self._contexts), 1)
        share = JOINT_SHARE if arm.target is None else share
        trained_rows = sum(len(split.train) for split in problem.splits)
        usable = left / (1 + len(problem.y) / trained_rows) if problem.is_refitted else left
        usable *= LONE_FIT_SHARE if len(problem.splits) == 1 else 1
        cap = min(CAP_SHARE * self._window, left + GRACE_SECONDS)
        if not self._arms.states[arm.target or 0].members:
            cap = max(cap, FIRST_MEMBER_SECONDS + trained_rows * problem.task.n_columns / CELLS_A_SECOND)
        return max(min(share * self._window, usable), 0), cap

    def _result(self, future: Future[Any], running: RunningJob) -> JointFit:
        """What a job gave, in the form of a joint fit. One that has not ended is stopped."""
        arm, job, since = running
        failure = Outcome(job.name, arm.kind, "failed", time.monotonic() - since)
        if not future.done():
            self._joint.executor.cancel(future)
            is_stopped = self._budget.stop_requested.is_set()
            reason = "The search was stopped." if is_stopped else "It did not finish before the time ran out."
            return JointFit(replace(failure, status="dropped" if is_stopped else "late", reason=reason), [], [])
        if error := future.exception():
            assert isinstance(error, JobError)
            status = "lost" if isinstance(error, WorkerLost) else "failed"
            status = "late" if isinstance(error, JobTimeout) and self._seconds_left() <= 0 else status
            return JointFit(replace(failure, status=status, reason=str(error), traceback=error.traceback), [], [])
        if arm.target is None:
            return future.result()
        outcome, fold_models = future.result()
        return JointFit(outcome, [], fold_models)

    def _take(self, arm: Arm, fit: JointFit) -> None:
        self._arms.note(arm, fit.outcome.seconds)
        for target in range(len(self._contexts)) if arm.target is None else [arm.target]:
            for outcome in fit.outcomes(target):
                self._arms.add(target, outcome)
        self._on_fit(fit, arm.target, self._arms.states)
        if self._budget.is_timed:
            self._finishing = finishing_seconds(self._joint, self._arms.states, self._budget)


def finishing_seconds(joint: SearchContext, states: Sequence[PoolState], budget: Budget) -> float:
    """What refitting the members with weight, and predicting further files, will take. A joint fit counts once."""
    members: dict[object, Member] = {}
    for target, state in enumerate(states):
        for member in (state.members[name] for name in state.weights):
            members[fit_of(member) if member.readout else (target, member.name)] = member
    refits = [refit_seconds(joint.problem, member) for member in members.values()]
    refitting = makespan(sorted(refits, reverse=True), joint.executor.slots)
    return refitting + predicting_seconds(joint.problem, list(members.values()), budget.seconds)


def _joint_history(states: Sequence[PoolState], kind: str) -> Any:
    """A joint learner's trials, each valued by the mean share of the loss that it saves the targets."""
    proposals = {}
    values: dict[int, float] = {}
    for state in (state for state in states if state.weights):
        loss = state.problem.truth.mean_loss(state.ensemble) or 1.0
        best: dict[int, float] = {}
        for outcome in (one for one in state.of_learner(kind) if one.proposal):
            number = number_of(outcome.name)
            proposals[number] = outcome.proposal
            best[number] = max(best.get(number, -1.0), min(state.value_of(outcome.name) / loss, 1.0))
        for number, value in best.items():
            values[number] = values.get(number, 0.0) + value / len(states)
    return [(proposals[number], value) for number, value in values.items()]
