"""The last layer: a cautious blend of the best compositions, kept if it holds up against simpler choices."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from workbench.api.losses import row_losses, solve_weights
from workbench.compose.composition import Composition
from workbench.data.problem import Problem
from workbench.fitting.member import Member
from workbench.model.calibration import Calibration, calibrate
from workbench.model.scoring import Rule, merit, score, tune_rule

FINALISTS = 3
SHRINKAGE = 0.5  # of solved weights, towards equal ones
BLOCKS = 10


@dataclass(frozen=True)
class Blend:
    choice: str  # "blend", "composition" or "member": which of them won
    weights: dict[str, float]  # by composition, or by member if one won alone
    predictions: np.ndarray = field(repr=False)  # cross-fitted and calibrated
    calibration: Calibration
    rule: Rule
    loss: float
    score: float

    def member_weights(self, compositions: Sequence[Composition]) -> dict[str, float]:
        """Each member's share of the whole, the largest first."""
        inner = {composition.name: composition.weights for composition in compositions}
        shares: dict[str, float] = Counter()  # type: ignore[assignment]
        for name, weight in self.weights.items():
            for member, share in inner.get(name, {name: 1.0}).items():
                shares[member] += weight * share
        return dict(sorted(shares.items(), key=lambda item: -item[1]))


def choose_blend(problem: Problem, winners: Sequence[Composition], member: Member | None) -> Blend:
    """A worker's job. `winners` come best first, and `member` is the best one, if it may stand alone."""
    options = [_finished(problem, "composition", {one.name: 1.0}, one.predictions) for one in winners]
    if len(winners) > 1:
        options.insert(0, _blend_of(problem, winners[:FINALISTS]))
    if member:
        options.append(_finished(problem, "member", {member.name: 1.0}, member.predictions))
    chosen = options[0]
    for option in options[1:]:
        if _overrules(problem, option, chosen):
            chosen = option
    return chosen


def _blend_of(problem: Problem, finalists: Sequence[Composition]) -> Blend:
    stack, y = np.stack([one.predictions for one in finalists]), problem.scored_y

    def weights_on(places: np.ndarray | slice) -> np.ndarray:
        solved = solve_weights(problem.task.loss, y[places], stack[:, places])
        return (1 - SHRINKAGE) * solved + SHRINKAGE / len(solved)

    predictions = np.zeros(stack.shape[1:])
    for split in problem.scored_splits:
        predictions[split.test] = np.tensordot(weights_on(split.train), stack[:, split.test], axes=1)
    weights = dict(zip((one.name for one in finalists), weights_on(slice(None)).tolist(), strict=True))
    return _finished(problem, "blend", weights, predictions)


def _finished(problem: Problem, choice: str, weights: dict[str, float], predictions: np.ndarray) -> Blend:
    task, y = problem.task, problem.scored_y
    calibration = calibrate(task.loss, y, predictions)
    predictions = calibration.apply(predictions)
    rule = tune_rule(task.metric, y, predictions)
    loss = float(row_losses(task.loss, y, predictions).mean())
    return Blend(choice, weights, predictions, calibration, rule, loss, score(task.metric, y, predictions, rule))


def _overrules(problem: Problem, challenger: Blend, holder: Blend) -> bool:
    """Only a clear lead counts: first in the user's metric, and where that is level, in the smooth loss."""
    task, y = problem.task, problem.scored_y
    # A metric need not be a mean over rows, so its paired error comes from blocks of rows.
    order = np.argsort(y, kind="stable")
    blocks = [order[start::BLOCKS] for start in range(min(BLOCKS, len(y)))]
    merits = [[merit(task.metric, y[b], one.predictions[b], one.rule) for b in blocks] for one in (challenger, holder)]
    if verdict := _clear_sign(np.subtract(merits[0], merits[1])):
        return verdict > 0
    losses = [row_losses(task.loss, y, one.predictions) for one in (holder, challenger)]
    return _clear_sign(np.subtract(*losses)) > 0


def _clear_sign(gains: np.ndarray) -> int:
    """The sign of the mean gain, or 0 if it is within two standard errors of none.

    Two, because several challengers each get a try, and one of them would pass a single error by luck.
    """
    gains = gains[np.isfinite(gains)]
    if len(gains) < 2 or abs(gains.mean()) <= 2 * gains.std(ddof=1) / math.sqrt(len(gains)):
        return 0
    return int(np.sign(gains.mean()))
