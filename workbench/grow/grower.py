"""Growing the pool: keep every worker fitting members until the budget says stop."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import count

from workbench.api.records import Learner
from workbench.fitting.bench import Bench, member_name
from workbench.fitting.member import Order, Outcome
from workbench.fitting.proposal import derive_seed
from workbench.fitting.training import fit_member
from workbench.grow.budget import Budget
from workbench.grow.schedule import PATIENCE, is_flat, is_promising, next_learner, sample_size
from workbench.grow.standing import Standing
from workbench.workers.executor import JobError, JobTimeout, WorkerLost

LAG = 8  # when only trials count, order n sees outcomes up to n - LAG, however many workers there are
MEMBER_SHARE = 0.3  # of the growing time, for one member to aim at
SAMPLED_SHARES = (0.06, 0.45)  # the same on a large table, for a learner's first member and for one with all the weight
PROMISE = 0.3  # the weight that a promising learner is credited with
LONE_FIT_SHARE = 0.85  # of the time left
CAP_SHARE = 0.6  # of the growing time, after which a member counts as hung
GRACE_SECONDS = 0.5  # past the end, since replacing a killed worker takes longer than that
ROWS_TO_DROP_A_FIRST = 5000  # on fewer, dropping a learner's first member is unsure, and saves little
FIRST_MEMBER_SECONDS = 10.0  # however small the budget, some member gets this long, and more on a large table
CELLS_A_SECOND = 1_000_000
COLLECTED_AT_ONCE = 4  # outcomes, before their workers get new orders
GLANCE_SECONDS = 0.1  # between looks for new workers, or a request to stop


class Grower:
    def __init__(
        self,
        bench: Bench,
        budget: Budget,
        on_outcome: Callable[[Outcome, list[bytes]], None],
        on_standing: Callable[[Standing], None],
    ) -> None:
        self._bench, self._budget, self._on_outcome, self._on_standing = bench, budget, on_outcome, on_standing
        self._window = budget.growing_ends - time.monotonic()  # the seconds that growing has in all
        self._standings: deque[Standing] = deque(maxlen=PATIENCE + LAG)  # the latest, one outcome apart
        self._ordered = self._taken = self._seen = 0  # orders; outcomes; and the outcomes that orders are based on
        self._turns: Counter[str] = Counter()
        self._running: dict[Future, tuple[int, Order, float]] = {}
        self._waiting: dict[int, Outcome] = {}  # outcomes that came before their turn

    def grow(self, start: Standing, used_numbers: Collection[int] = ()) -> Standing:
        self._standings.append(start)
        self._turns.update(outcome.learner for outcome in start.outcomes)
        self._numbers = (number for number in count() if number not in used_numbers)
        self._number = next(self._numbers)
        while True:
            if self._bench.executor.trouble and self._latest.members:
                self._budget.hurry.set()
            while len(self._running) < self._bench.executor.slots and (learner := self._next()):
                self._order(learner)
            if not self._running:
                return self._latest
            wait(self._running, GLANCE_SECONDS, FIRST_COMPLETED)
            done = [future for future in self._running if future.done()]  # the oldest first
            is_over = self._budget.hurry.is_set() or (self._latest.members and self._seconds_left() < -GRACE_SECONDS)
            for future in list(self._running) if is_over else done[:COLLECTED_AT_ONCE]:
                self._collect(future)

    @property
    def _latest(self) -> Standing:
        return self._standings[-1]

    def _after(self, outcomes: int) -> Standing:
        return self._standings[outcomes - self._taken - 1]

    def _seconds_left(self) -> float:
        """Less what refitting the ensemble's members will take."""
        return self._budget.growing_ends - time.monotonic() - self._latest.refitting(self._bench.executor.slots)

    def _next(self) -> Learner | None:
        budget, lineup = self._budget, self._bench.lineup
        if budget.hurry.is_set():
            return None
        if self._number < len(lineup.pinned):
            return lineup.pinned[self._number].learner
        is_spent = budget.trials is not None and self._ordered >= budget.trials
        if is_spent or (budget.stops_when_flat and is_flat(self._standings)):
            return None
        if budget.is_timed:
            self._seen, left = self._taken, self._seconds_left()
            if left <= 0 and (self._latest.members or self._running):
                return None
            return next_learner(lineup.learners, self._latest, self._turns, max(left, 0), self._bench.executor.slots)
        # Look further than the lag only where it leaves no choice, which does not depend on timing either.
        for seen in range(max(self._seen, self._ordered - LAG + 1), self._taken + 1):
            if learner := next_learner(lineup.learners, self._after(seen), self._turns, math.inf):
                self._seen = seen
                return learner
        return None

    def _order(self, learner: Learner) -> None:
        bench, number, standing = self._bench, self._number, self._after(self._seen)
        lineup, seed = bench.lineup, derive_seed(bench.problem.task.seed, 0, number)
        seconds, cap = self._limits(learner, standing) if self._budget.is_timed else (math.inf, self._budget.hung_after)
        columns = lineup.columns_for(number, bench.problem.table.columns, seed)
        is_protected = learner.name in lineup.own or len(bench.problem.y) < ROWS_TO_DROP_A_FIRST
        is_wanted_anyway = columns or number < len(lineup.pinned) or (is_protected and not self._turns[learner.name])
        may_drop = self._budget.trials is None and standing.weights and not is_wanted_anyway
        order = Order(
            name=member_name(learner.name, number),
            learner=learner,
            views=lineup.views_of(learner),
            turn=self._turns[learner.name],
            seed=seed,
            history=standing.history(learner.name),
            seconds=seconds,
            cap=cap,
            rival=standing.ensemble if may_drop and len(bench.problem.splits) > 2 else None,
            fixed=lineup.fixed_for(learner.name, number),
            columns=columns,
            rows=sample_size(standing, learner.name, seconds),
        )
        future = bench.executor.submit(fit_member, bench.shared_problem, order, timeout=cap)
        self._running[future] = self._ordered, order, time.monotonic()
        self._turns[learner.name] += 1
        self._ordered, self._number = self._ordered + 1, next(self._numbers)

    def _limits(self, learner: Learner, standing: Standing) -> tuple[float, float]:
        """The seconds for a member to aim at, and those after which it is killed."""
        problem, left, share = self._bench.problem, self._seconds_left(), MEMBER_SHARE
        if problem.is_large:
            least, most = SAMPLED_SHARES
            promise = PROMISE * is_promising(standing, learner.name, self._turns)
            share = min(least + max(standing.weight_of(learner.name), promise), most)
        if problem.is_refitted:  # a member that gets weight will need its time again
            left /= 1 + len(problem.y) / sum(len(split.train) for split in problem.splits)
        if len(problem.splits) == 1:  # no earlier fold shows how long predicting and saving take
            left *= LONE_FIT_SHARE
        seconds, left = max(min(share * self._window, left), 0), self._seconds_left()
        cap = min(CAP_SHARE * self._window if len(self._bench.lineup.learners) > 1 else left, left + GRACE_SECONDS)
        cells = sum(len(split.train) for split in problem.splits) * problem.task.n_columns
        return seconds, cap if standing.members else max(cap, FIRST_MEMBER_SECONDS + cells / CELLS_A_SECOND)

    def _collect(self, future: Future) -> None:
        """Take a job's outcome, stopping the job if it has none yet."""
        place, order, since = self._running.pop(future)

        def setback(status: str, reason: str) -> tuple[Outcome, list[bytes]]:
            return Outcome(order.name, order.learner.name, status, time.monotonic() - since, reason=reason), []

        if not future.done():
            self._bench.executor.cancel(future)
            if self._budget.hurry.is_set():
                outcome, parts = setback("dropped", "The search was stopped.")
            else:
                outcome, parts = setback("late", "It did not finish before the time ran out, and was stopped.")
        elif error := future.exception():
            assert isinstance(error, JobError)
            is_late = isinstance(error, JobTimeout) and self._seconds_left() <= 0
            status = "late" if is_late else "lost" if isinstance(error, WorkerLost) else "failed"
            outcome, parts = setback(status, str(error))
        else:
            outcome, parts = future.result()
        self._on_outcome(outcome, parts)
        self._waiting[self._taken if self._budget.is_timed else place] = outcome
        while next_outcome := self._waiting.pop(self._taken, None):
            self._standings.append(self._latest.after(next_outcome))
            self._taken += 1
            self._on_standing(self._latest)
