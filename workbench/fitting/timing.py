"""How long fitted parts take to predict. These jobs run in workers."""

from collections.abc import Callable, Sequence
from timeit import timeit

import numpy as np

from workbench.data.posing.problem import Problem
from workbench.fitting.member import RowTiming
from workbench.host.sources import PluginSource
from workbench.model.fitted import FittedLearner, Table

TIMED_ROWS = 1000
TIMING_SECONDS = 0.03


def fastest_ms(call: Callable[[], object]) -> float:
    """The least of a few times, since a short one is easily disturbed."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < TIMING_SECONDS:
        times.append(timeit(call, number=1))
    return 1000 * min(times)


def row_timing(problem: Problem, fitted: FittedLearner) -> RowTiming:
    row = Table(problem.rows_of(problem.scored[:1]))
    X = fitted.matrix(row)
    fitted.predict_matrix(X, 1)  # the first call also sets things up
    view_ms = fastest_ms(lambda: fitted.matrix(row))
    estimator_ms = fastest_ms(lambda: fitted.predict_matrix(X, 1))
    return RowTiming(estimator_ms, view_ms, fitted.view_key)


def stored_row_timing(problem: Problem, plugins: Sequence[PluginSource], pickled: bytes) -> RowTiming:
    return row_timing(problem, _opened(plugins, pickled))


def prediction_ms(problem: Problem, plugins: Sequence[PluginSource], pickled: bytes) -> float:
    """The milliseconds that one fold model takes for 1,000 rows."""
    fitted = _opened(plugins, pickled)
    count = min(TIMED_ROWS, 200_000 // problem.task.n_columns + 1)
    table = problem.rows_of(np.resize(problem.scored, count))
    fitted.predict(table.head(1))
    return fastest_ms(lambda: fitted.predict(table)) * TIMED_ROWS / count


def _opened(plugins: Sequence[PluginSource], pickled: bytes) -> FittedLearner:
    for source in plugins:
        source.load()
    return FittedLearner.loads(pickled)
