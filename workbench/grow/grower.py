"""Growing the pool: keep every worker fitting members until the budget says stop."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import count
from typing import NamedTuple

from workbench.api.records import Learner
from workbench.fitting.context import SearchContext, member_name
from workbench.fitting.member import MemberJob, Outcome
from workbench.fitting.proposal import derive_seed
from workbench.fitting.training import fit_member
from workbench.grow.budget import Budget
from workbench.grow.schedule import PATIENCE, is_flat, is_promising, next_learner, sample_size
from workbench.grow.state import PoolState
from workbench.workers.executor import JobError, JobTimeout, WorkerLost

LAG = 8  # when only trials count, job n sees outcomes up to n - LAG, however many workers there are
MEMBER_SHARE = 0.3  # of the growing time, for one member to aim at
SAMPLED_SHARES = (0.06, 0.45)  # the same on a large table, for a learner's first member and for one with all the weight
PROMISE = 0.3  # the weight that a promising learner is credited with
REFITTING_SHARE = 0.5  # of the time that is kept back for refits, which a new member may count on for its own
LONE_FIT_SHARE = 0.85  # of the time left
CAP_SHARE = 0.6  # of the growing time, after which a member counts as hung
GRACE_SECONDS = 0.5  # past the end, since replacing a killed worker takes longer than that
ROWS_TO_DROP_A_FIRST = 5000  # on fewer, dropping a learner's first member is unsure, and saves little
FIRST_MEMBER_SECONDS = 10.0  # however small the budget, some member gets this long, and more on a large table
CELLS_A_SECOND = 1_000_000
COLLECTED_AT_ONCE = 4  # outcomes, before their workers get new jobs
POLL_SECONDS = 0.1  # between looks for new workers, or a request to stop


class RunningJob(NamedTuple):
    position: int  # among the jobs, in the order of submitting
    job: MemberJob
    since: float


class Grower:
    """Submits members, and folds their outcomes into the pool's state."""

    def __init__(
        self,
        context: SearchContext,
        budget: Budget,
        on_outcome: Callable[[Outcome, list[bytes]], None],
        on_state: Callable[[PoolState], None],
    ) -> None:
        self._context = context
        self._budget = budget
        self._on_outcome = on_outcome
        self._on_state = on_state
        self._window = budget.growing_ends - time.monotonic()  # the seconds that growing has in all
        self._states: deque[PoolState] = deque(maxlen=PATIENCE + LAG)  # the latest, one outcome apart
        self._submitted = 0  # jobs
        self._taken = 0  # outcomes that are in the latest state
        self._seen = 0  # outcomes that new jobs are based on
        self._turns: Counter[str] = Counter()
        self._running: dict[Future, RunningJob] = {}
        self._waiting: dict[int, Outcome] = {}  # outcomes that came before their turn

    def grow(self, start: PoolState, used_numbers: Collection[int] = ()) -> PoolState:
        """Add members to `start` until the budget is spent, and return the last state."""
        self._start = start
        self._states.append(start)
        self._turns.update(outcome.learner for outcome in start.outcomes)
        self._numbers = (number for number in count() if number not in used_numbers)
        self._number = next(self._numbers)
        while True:
            if self._context.executor.trouble and self._latest.members:
                self._budget.stop_requested.set()
            self._fill_slots()
            if not self._running:
                return self._latest
            wait(self._running, POLL_SECONDS, FIRST_COMPLETED)
            done = [future for future in self._running if future.done()]  # the oldest first
            is_late = self._latest.members and self._seconds_left() < -GRACE_SECONDS
            is_over = is_late or self._budget.stop_requested.is_set()
            for future in list(self._running) if is_over else done[:COLLECTED_AT_ONCE]:
                self._collect(future)

    @property
    def _latest(self) -> PoolState:
        return self._states[-1]

    def _fill_slots(self) -> None:
        while len(self._running) < self._context.executor.slots:
            learner = self._next()
            if learner is None:
                return
            self._submit(learner)

    def _after(self, outcomes: int) -> PoolState:
        """Return the state as it was after this many outcomes."""
        return self._states[outcomes - self._taken - 1]

    def _seconds_left(self) -> float:
        """Return the time left to grow, less what refitting the ensemble's members and predicting will take."""
        finishing = self._latest.finishing(self._context.executor.slots, self._budget.seconds)
        return self._budget.growing_ends - time.monotonic() - finishing

    def _next(self) -> Learner | None:
        """Choose the learner of the next member, or return None if no member should start now."""
        budget = self._budget
        selected = self._context.selected
        if budget.stop_requested.is_set():
            return None
        if self._number in selected.pinned:
            return selected.pinned[self._number].learner
        is_spent = budget.trials is not None and self._submitted >= budget.trials
        if is_spent or (budget.stops_when_flat and is_flat(self._states)):
            return None
        if budget.is_timed:
            self._seen = self._taken
            left = self._seconds_left()
            if left <= 0 and (self._latest.members or self._running):
                return None
            slots = self._context.executor.slots
            return next_learner(selected.learners, self._latest, self._turns, max(left, 0), slots)
        # Look further than the lag only where it leaves no choice, which does not depend on timing either.
        for seen in range(max(self._seen, self._submitted - LAG + 1), self._taken + 1):
            if learner := next_learner(selected.learners, self._after(seen), self._turns, math.inf):
                self._seen = seen
                return learner
        return None

    def _submit(self, learner: Learner) -> None:
        context = self._context
        selected = context.selected
        number = self._number
        state = self._after(self._seen) if self._seen else self._start  # which many pinned members may all be based on
        seed = derive_seed(context.problem.task.seed, 0, number)
        seconds, cap = self._limits(learner, state) if self._budget.is_timed else (math.inf, context.hung_after)
        columns = selected.columns_for(number, context.problem.table.columns, seed)
        is_protected = learner.name in selected.own or len(context.problem.y) < ROWS_TO_DROP_A_FIRST
        is_wanted_anyway = columns or number in selected.pinned or (is_protected and not self._turns[learner.name])
        may_drop = self._budget.trials is None and state.weights and not is_wanted_anyway
        job = MemberJob(
            name=member_name(learner.name, number),
            learner=learner,
            views=selected.views_of(learner),
            turn=self._turns[learner.name],
            seed=seed,
            history=state.history(learner.name),
            seconds=seconds,
            cap=cap,
            ensemble=state.ensemble if may_drop and len(context.problem.splits) > 2 else None,
            fixed=selected.fixed_for(learner.name, number),
            columns=columns,
            rows=sample_size(state, learner.name, seconds),
        )
        future = context.submit(fit_member, job, timeout=cap)
        self._running[future] = RunningJob(self._submitted, job, time.monotonic())
        self._turns[learner.name] += 1
        self._submitted += 1
        self._number = next(self._numbers)

    def _limits(self, learner: Learner, state: PoolState) -> tuple[float, float]:
        """Return the seconds for a member to aim at, and those after which it is killed."""
        problem = self._context.problem
        left = self._seconds_left()
        share = MEMBER_SHARE
        if problem.is_large:
            least, most = SAMPLED_SHARES
            promise = PROMISE if is_promising(state, learner.name, self._turns) else 0.0
            share = min(least + max(state.weight_of(learner.name), promise), most)
        trained_rows = sum(len(split.train) for split in problem.splits)
        usable = left
        if problem.is_refitted:  # a member that gets weight will need its time again
            shared = REFITTING_SHARE * state.refitting(self._context.executor.slots, self._budget.seconds)
            usable = min((left + shared) / (1 + len(problem.y) / trained_rows), left)
        if len(problem.splits) == 1:  # no earlier fold shows how long predicting and saving take
            usable *= LONE_FIT_SHARE
        seconds = max(min(share * self._window, usable), 0)
        hung_after = CAP_SHARE * self._window if len(self._context.selected.learners) > 1 else left
        cap = min(hung_after, left + GRACE_SECONDS)
        if not state.members:
            cap = max(cap, FIRST_MEMBER_SECONDS + trained_rows * problem.task.n_columns / CELLS_A_SECOND)
        return seconds, cap

    def _collect(self, future: Future) -> None:
        """Take a job's outcome, stopping the job if it has none yet."""
        position, job, since = self._running.pop(future)

        def failure(status: str, reason: str, traceback: str = "") -> tuple[Outcome, list[bytes]]:
            seconds = time.monotonic() - since
            return Outcome(job.name, job.learner.name, status, seconds, reason=reason, traceback=traceback), []

        if not future.done():
            self._context.executor.cancel(future)
            if self._budget.stop_requested.is_set():
                outcome, fold_models = failure("dropped", "The search was stopped.")
            else:
                outcome, fold_models = failure("late", "It did not finish before the time ran out, and was stopped.")
        elif error := future.exception():
            assert isinstance(error, JobError)
            outcome, fold_models = failure(self._status_after(error), str(error), error.traceback)
        else:
            outcome, fold_models = future.result()
        self._on_outcome(outcome, fold_models)
        self._waiting[self._taken if self._budget.is_timed else position] = outcome
        while next_outcome := self._waiting.pop(self._taken, None):
            self._states.append(self._latest.after(next_outcome))
            self._taken += 1
            self._on_state(self._latest)

    def _status_after(self, error: JobError) -> str:
        if isinstance(error, JobTimeout) and self._seconds_left() <= 0:
            return "late"
        return "lost" if isinstance(error, WorkerLost) else "failed"
