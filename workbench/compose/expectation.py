"""The score to expect on new rows.

The validation score flatters, because the members, the composition and the decision rule were all
chosen on the rows that give it. Each choice is made again on resamples of those rows, and scored on the
rows left out, beside the choice that had seen them (after Tsamardinos et al. 2018). The mean gap is taken off.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.api.losses import row_losses, solve_weights
from workbench.compose.blend import Blend
from workbench.data.problem import Problem
from workbench.model.scoring import direction, merit, tune_rule


@dataclass(frozen=True)
class Expectation:
    score: float
    standard_error: float


def expected_score(
    problem: Problem, blend: Blend, pool: np.ndarray, used: Sequence[int], compositions: Sequence[np.ndarray]
) -> Expectation:
    """A worker's job. `pool` stacks every member's predictions, and `used` are those in the model."""
    task, y = problem.task, problem.scored_y
    generator = np.random.default_rng(task.seed)
    losses = np.array([row_losses(task.loss, y, one) for one in compositions or [blend.predictions]])

    def flattery() -> float:
        seen = generator.integers(len(y), size=len(y))
        unseen = np.setdiff1d(np.arange(len(y)), seen)

        def unseen_merit(predictions: np.ndarray) -> float:
            return merit(task.metric, y[unseen], predictions, blend.rule)

        def averaged(members: np.ndarray) -> float:
            weights = solve_weights(task.loss, y[seen], members[:, seen])
            return unseen_merit(np.tensordot(weights, members[:, unseen], axes=1))

        gap = averaged(pool[list(used)]) - averaged(pool)
        if compositions:
            picks = losses.sum(axis=1).argmin(), losses[:, seen].sum(axis=1).argmin()
            gap += unseen_merit(compositions[picks[0]][unseen]) - unseen_merit(compositions[picks[1]][unseen])
        rule = tune_rule(task.metric, y[seen], blend.predictions[seen])
        final = blend.predictions[unseen]
        return gap + unseen_merit(final) - merit(task.metric, y[unseen], final, rule)

    # The more rows, the less there is to correct, and the more a resample costs.
    resamples = int(np.clip(40_000 / (len(y) * max(1, task.n_outputs / 4)), 2, 40))
    gaps = _finite([flattery() for _ in range(resamples)])
    correction = max(float(gaps.mean()), 0.0) if len(gaps) else 0.0
    return Expectation(blend.score - direction(task.metric) * correction, _standard_error(problem, blend))


def _standard_error(problem: Problem, blend: Blend) -> float:
    """From bootstrap samples, which on a large table are smaller than it and are scaled to its size."""
    y, generator = problem.scored_y, np.random.default_rng(problem.task.seed)
    size = min(len(y), 5000)
    samples = generator.integers(len(y), size=(40, size))
    merits = _finite([merit(problem.task.metric, y[rows], blend.predictions[rows], blend.rule) for rows in samples])
    return float(merits.std() * np.sqrt(size / len(y))) if len(merits) else float("nan")


def _finite(values: list[float]) -> np.ndarray:
    return np.array([value for value in values if np.isfinite(value)])
