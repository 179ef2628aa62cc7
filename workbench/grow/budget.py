"""How a search's time is shared between its phases."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from workbench.data.posing.problem import Problem
from workbench.fitting.member import Member

DEFAULT_SECONDS = 60
CELLS_AT_DEFAULT = 2_000_000
CLOSING_SECONDS = 1.3  # the report, and MLflow's last writes
STOPPING_SECONDS = 0.7  # for each phase that is left
SHORTEST_CAP = 2.0  # seconds: however late it is, a job that is not hanging gets to finish
SHUFFLED_ROWS = 1000  # that the importances should rest on
SHUFFLED_LAGS = 15  # about as many as a forecast has
MOST_SHARES = (0.08, 0.6)  # of the budget, for the importances and for predicting further files
STUDY_SHARE = 0.9  # of the time for composing
THREADED_SHARE = 0.75  # of the members' time in turn, when a model runs them side by side


def explaining_seconds(budget: float) -> float:
    return 0.4 + min(0.033 * budget, 2.5 + 0.01 * budget)


def shuffling_seconds(problem: Problem, members: Sequence[Member], slots: int, budget: float) -> float:
    """Estimate what the importances need, beyond their half of the usual time for explaining."""
    rows = min(SHUFFLED_ROWS, len(problem.scored) // 4) * min(_shuffles(problem), 100)
    seconds = 2 * rows * sum(one.row_seconds for one in members) / min(slots, 2)
    return min(max(seconds - explaining_seconds(budget) / 2, 0), MOST_SHARES[0] * budget)


def _shuffles(problem: Problem) -> int:
    """A forecast's columns are shuffled in groups: by the user's column that they come from, and by lag."""
    if problem.series is None:
        return problem.task.n_columns
    return len({feature.source for feature in problem.series.features.values()}) + SHUFFLED_LAGS


def predicting_seconds(problem: Problem, members: Sequence[Member], budget: float) -> float:
    """Estimate how long these members will take to predict the further files."""
    row_seconds = problem.models_a_member * sum(one.row_seconds for one in members)
    return min(THREADED_SHARE * problem.further_rows * row_seconds, MOST_SHARES[1] * budget)


@dataclass(frozen=True)
class Budget:
    """The time or the trials that a search has, and the seconds that each phase may take of that time."""

    started: float
    seconds: float = math.inf  # infinite when only trials count
    trials: int | None = None
    stops_when_flat: bool = False
    stop_requested: threading.Event = field(default_factory=threading.Event)  # to finish with what there is

    @classmethod
    def plan(cls, started: float, seconds: float | None, trials: int | None, problem: Problem) -> Self:
        cells = problem.task.n_rows * problem.task.n_columns
        is_default = seconds is None and trials is None
        if is_default:
            seconds = 10 * round(DEFAULT_SECONDS * max(1, math.sqrt(cells / CELLS_AT_DEFAULT)) / 10)
        return cls(started, seconds or math.inf, trials, is_default)

    @property
    def is_timed(self) -> bool:
        return math.isfinite(self.seconds)

    @property
    def composing(self) -> float:
        return 0.5 + min(0.05 * self.seconds, 3 + 0.015 * self.seconds)

    @property
    def explaining(self) -> float:
        return explaining_seconds(self.seconds)

    @property
    def growing_ends(self) -> float:
        if not self.is_timed:
            return math.inf
        return self.started + self.seconds - self.composing - self.explaining - CLOSING_SECONDS

    def for_composing(self, finishing: float) -> float:
        """Return the seconds for the study. It takes all that it is given, so some are held back for the blend."""
        return STUDY_SHARE * self._granted(self.left() - self.explaining - finishing, self.composing, 1)

    def for_explaining(self, shuffling: float) -> float:
        return self._granted(self.left(), self.explaining + shuffling, 2)

    def for_drawing(self) -> float:
        """Return the seconds for the report, which may take half of the tenth by which a search may run over."""
        if self.stop_requested.is_set():
            return STOPPING_SECONDS
        return self.seconds - self.elapsed() + max(0.05 * self.seconds, 1.0)

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def left(self) -> float:
        """Return the seconds until only closing remains."""
        return self.seconds - self.elapsed() - CLOSING_SECONDS

    def _granted(self, left: float, planned: float, most_times: float) -> float:
        if self.stop_requested.is_set():
            return STOPPING_SECONDS
        return min(left, most_times * planned) if self.is_timed else math.inf
