"""Choosing the members of a light model: a few of them, or those that predict fast enough."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from timeit import timeit

import numpy as np

from workbench.data.problem import Problem
from workbench.data.sampling import stratified_sample
from workbench.host.sources import PluginSource
from workbench.model.fitted import FittedLearner
from workbench.model.scoring import tuned_score

TIMED_ROWS = 1000
TIMING_SECONDS = 0.03
MEMBERS_SHARE = 0.85  # of the time limit; combiners need the rest
MOST_VALUES = 20_000


@dataclass(frozen=True)
class LightSelection:
    names: list[str]
    score: float  # of their best weighted average
    unlimited_score: float  # of all members'
    predict_ms: float  # theirs together, for 1,000 rows, or 0 if they were not timed


def prediction_ms(problem: Problem, plugins: Sequence[PluginSource], pickled: bytes) -> float:
    """A worker's job: the milliseconds that one fold model takes for 1,000 rows."""
    for source in plugins:
        source.load()
    fitted, count = FittedLearner.loads(pickled), min(TIMED_ROWS, 200_000 // problem.task.n_columns + 1)
    table = problem.rows_of(np.resize(problem.scored, count))
    fitted.predict(table.head(1))  # the first call also sets things up
    times: list[float] = []
    while len(times) < 3 and sum(times) < TIMING_SECONDS:  # a short one is easily disturbed
        times.append(timeit(lambda: fitted.predict(table), number=1))
    return 1000 * min(times) * TIMED_ROWS / count


def choose_light(
    problem: Problem, members: Mapping[str, np.ndarray], costs: Mapping[str, float], most: int, most_ms: float
) -> LightSelection:
    """A worker's job: forward selection by gain, and by gain for the cost, of which the better is kept."""
    rows = stratified_sample(problem.truth.y, MOST_VALUES // problem.task.n_outputs)
    truth, room = problem.truth[rows], MEMBERS_SHARE * most_ms

    def loss_of(names: list[str]) -> float:
        return truth.mean_loss(truth.best_average(np.stack([members[name][rows] for name in names])))

    def selected(thrift: float) -> list[str]:
        chosen: list[str] = []
        loss = max(loss_of([name]) for name in members) * 1.01
        while len(chosen) < most:
            spare = room - sum(costs[name] for name in chosen)
            losses = {name: loss_of([*chosen, name]) for name in members if name not in chosen and costs[name] <= spare}
            best = max(losses, key=lambda name: (loss - losses[name]) / (costs[name] + 1e-9) ** thrift, default=None)
            if best is None or losses[best] > loss * (1 - 1e-4):
                break
            chosen, loss = [*chosen, best], losses[best]
        return chosen or [min(members, key=costs.__getitem__)]

    def score_of(names: Sequence[str]) -> float:
        stack = np.stack([members[name] for name in names])
        return tuned_score(problem.truth, problem.truth.best_average(stack))

    names = min(map(selected, (0, 0.5) if math.isfinite(most_ms) else (0,)), key=loss_of)
    return LightSelection(names, score_of(names), score_of(list(members)), sum(costs[name] for name in names))
