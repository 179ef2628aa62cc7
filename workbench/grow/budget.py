"""How a search's time is shared between its phases."""

import math
import time
from dataclasses import dataclass
from typing import Self

from workbench.data.problem import Problem

DEFAULT_SECONDS = 60
CELLS_AT_DEFAULT = 2_000_000
CLOSING_SECONDS = 1.0  # saving, the report, and MLflow's last writes


@dataclass(frozen=True)
class Budget:
    started: float
    seconds: float  # infinite when only trials count
    trials: int | None
    stops_when_flat: bool
    hung_after: float  # the cap on a job where no clock sets one

    @classmethod
    def plan(cls, started: float, seconds: float | None, trials: int | None, problem: Problem) -> Self:
        cells = problem.task.n_rows * problem.task.n_columns
        is_default = seconds is None and trials is None
        if is_default:
            seconds = 10 * round(DEFAULT_SECONDS * max(1, math.sqrt(cells / CELLS_AT_DEFAULT)) / 10)
        hung_after = 60 + cells * problem.task.n_outputs / 2000
        return cls(started, seconds or math.inf, trials, is_default, hung_after)

    @property
    def is_timed(self) -> bool:
        return math.isfinite(self.seconds)

    @property
    def composing(self) -> float:
        return 0.5 + 0.05 * self.seconds

    @property
    def explaining(self) -> float:
        return 0.3 + 0.025 * self.seconds

    @property
    def growing_ends(self) -> float:
        if not self.is_timed:
            return math.inf
        return self.started + self.seconds - self.composing - self.explaining - CLOSING_SECONDS

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def left(self) -> float:
        """The time until only closing remains."""
        return self.seconds - self.elapsed() - CLOSING_SECONDS
