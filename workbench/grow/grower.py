"""Growing the pool: keep every worker fitting members until the budget says stop."""

import math
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field

from workbench.api.records import Learner
from workbench.fitting.bench import Bench, member_name
from workbench.fitting.member import Order, Outcome, fit_member
from workbench.fitting.proposal import derive_seed
from workbench.grow.budget import Budget
from workbench.grow.schedule import is_flat, next_learner
from workbench.grow.standing import Standing
from workbench.workers.executor import JobError, JobTimeout, WorkerLost

LAG = 8  # when only trials count, order n sees outcomes up to n - LAG, however many workers there are
MEMBER_SHARE = 0.3  # of the growing time, for one member to aim at
CAP_SHARE = 0.6  # of the growing time, after which a member counts as hung
GRACE_SECONDS = 0.5  # past the end, since replacing a killed worker takes longer than that
ROWS_TO_DROP_A_FIRST = 5000  # on fewer, dropping a learner's first member is unsure, and saves little
FIRST_MEMBER_SECONDS = 10.0  # however small the budget, some member gets this long


@dataclass
class Grower:
    bench: Bench
    budget: Budget
    on_outcome: Callable[[Outcome, list[bytes]], None]
    on_standing: Callable[[Standing], None]

    _standings: list[Standing] = field(default_factory=list)  # after 0, 1, 2... outcomes
    _seen: int = 0  # the standing that orders are based on
    _window: float = 0.0  # the seconds that growing has in all
    _turns: Counter[str] = field(default_factory=Counter)
    _running: dict[Future, tuple[int, Order, float]] = field(default_factory=dict)
    _waiting: dict[int, Outcome] = field(default_factory=dict)  # outcomes that came before their turn

    def grow(self) -> Standing:
        self._standings.append(Standing(self.bench.problem))
        self._window = self.budget.growing_ends - time.monotonic()
        while True:
            while len(self._running) < self.bench.executor.slots and (learner := self._next()):
                self._order(learner)
            if not self._running:
                return self._standings[-1]
            patience = max(self._seconds_left() + GRACE_SECONDS, 0) if self._standings[-1].members else math.inf
            done, _ = wait(self._running, None if math.isinf(patience) else patience, FIRST_COMPLETED)
            for future in done or list(self._running):
                self._collect(future)

    def _seconds_left(self) -> float:
        left = self.budget.growing_ends - time.monotonic()
        if len(self.bench.problem.splits) == 1 and self._standings[-1].weights:  # keep time to refit after a holdout
            standing = self._standings[-1]
            refits = [standing.members[name].fit_seconds for name in standing.weights]
            left -= (
                len(self.bench.problem.y)
                / len(self.bench.problem.splits[0].train)
                * sum(refits)
                / self.bench.executor.slots
            )
        return left

    def _next(self) -> Learner | None:
        ordered, latest = self._turns.total(), len(self._standings) - 1
        if ordered < len(pinned := self.bench.lineup.pinned):
            return pinned[ordered].learner
        if ordered >= (self.budget.trials or math.inf) or (self.budget.stops_when_flat and is_flat(self._standings)):
            return None
        if self.budget.is_timed:
            self._seen = latest
            left = self._seconds_left()
            if left <= 0 and (self._standings[-1].members or self._running):
                return None
            return next_learner(self.bench.lineup.learners, self._standings[-1], self._turns, max(left, 0))
        # Look further than the lag only where it leaves no choice, which does not depend on timing either.
        for seen in range(max(self._seen, ordered - LAG + 1), latest + 1):
            if learner := next_learner(self.bench.lineup.learners, self._standings[seen], self._turns, math.inf):
                self._seen = seen
                return learner
        return None

    def _order(self, learner: Learner) -> None:
        number, standing = self._turns.total(), self._standings[self._seen]
        seconds, cap = math.inf, self.budget.hung_after
        if self.budget.is_timed:
            left = self._seconds_left()
            seconds = max(min(MEMBER_SHARE * self._window, left), 0)
            cap = min(CAP_SHARE * self._window if len(self.bench.lineup.learners) > 1 else left, left + GRACE_SECONDS)
            if not standing.members:
                cap = max(cap, FIRST_MEMBER_SECONDS)
        lineup, seed = self.bench.lineup, derive_seed(self.bench.problem.task.seed, 0, number)
        columns = lineup.columns_for(number, list(self.bench.problem.table), seed)
        is_protected = learner.name in lineup.own or len(self.bench.problem.y) < ROWS_TO_DROP_A_FIRST
        is_wanted_anyway = columns or number < len(lineup.pinned) or (is_protected and not self._turns[learner.name])
        may_drop = self.budget.trials is None and standing.weights and not is_wanted_anyway
        order = Order(
            name=member_name(learner.name, number),
            learner=learner,
            views=lineup.views_of(learner),
            turn=self._turns[learner.name],
            seed=seed,
            history=standing.history(learner.name),
            seconds=seconds,
            cap=cap,
            rival=standing.ensemble() if may_drop else None,
            fixed=lineup.fixed_for(learner.name, number),
            columns=columns,
        )
        self._turns[learner.name] += 1
        future = self.bench.executor.submit(fit_member, self.bench.shared_problem, order, timeout=cap)
        self._running[future] = number, order, time.monotonic()

    def _collect(self, future: Future) -> None:
        """Take a job's outcome, stopping the job if it has none yet."""
        number, order, since = self._running.pop(future)

        def setback(status: str, reason: str) -> tuple[Outcome, list[bytes]]:
            return Outcome(order.name, order.learner.name, status, time.monotonic() - since, reason=reason), []

        if not future.done():
            self.bench.executor.cancel(future)
            outcome, parts = setback("late", "It did not finish before the time ran out, and was stopped.")
        elif error := future.exception():
            assert isinstance(error, JobError)
            is_late = isinstance(error, JobTimeout) and self._seconds_left() <= 0
            outcome, parts = setback(
                "late" if is_late else "lost" if isinstance(error, WorkerLost) else "failed", str(error)
            )
        else:
            outcome, parts = future.result()
        self.on_outcome(outcome, parts)
        self._waiting[len(self._standings) - 1 if self.budget.is_timed else number] = outcome
        while next_outcome := self._waiting.pop(len(self._standings) - 1, None):
            self._standings.append(self._standings[-1].after(next_outcome))
            self.on_standing(self._standings[-1])
