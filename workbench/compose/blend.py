"""The last layer: a cautious blend of the best compositions, kept if it holds up against simpler choices."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from workbench.compose.composition import Composition
from workbench.data.posing.decision import Decision
from workbench.data.posing.problem import Problem
from workbench.data.posing.truth import Rows, Truth
from workbench.fitting.member import Member
from workbench.model.calibration import Calibration, calibrated
from workbench.model.decision import tune_decision
from workbench.model.scoring import score, signed_score

FINALISTS = 3
SHRINKAGE = 0.5  # of solved weights, towards equal ones
BLOCKS = 10


@dataclass(frozen=True)
class Blend:
    choice: str  # "blend", "composition" or "member": which of them won
    weights: dict[str, float]  # by composition, or by member if one won alone
    predictions: np.ndarray = field(repr=False)  # cross-fitted and calibrated
    calibration: Calibration
    rule: Decision
    loss: float
    score: float


def member_shares(weights: Mapping[str, float], compositions: Sequence[Composition]) -> dict[str, float]:
    """Each member's share of a blend with these weights, the largest first."""
    inner = {composition.name: composition.weights for composition in compositions}
    shares: dict[str, float] = defaultdict(float)
    for name, weight in weights.items():
        for member, share in inner.get(name, {name: 1.0}).items():
            shares[member] += weight * share
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def best_blend(problem: Problem, contenders: Sequence[Sequence[Composition]], member: Member | None) -> Blend:
    """A worker's job. Each must clearly beat those before it. `member` is the best one, if it may stand alone."""
    options = [blend_of(problem, finalists) for finalists in contenders]
    if member:
        options.append(finished(problem, "member", {member.name: 1.0}, member.predictions))
    chosen = options[0]
    for option in options[1:]:
        if lead(problem, option, chosen) > 0:
            chosen = option
    return chosen


def unless_worse(problem: Problem, finalists: Sequence[Composition], rival: Blend | None) -> Blend:
    """A worker's job: their blend, unless the user's metric is clearly against it."""
    blend = blend_of(problem, finalists)
    return rival if rival and lead_in_metric(problem, blend, rival) < 0 else blend


def blend_weights(truth: Truth, finalists: Sequence[Composition], rows: Rows = slice(None)) -> dict[str, float]:
    solved = truth[rows].solve(np.stack([one.predictions[rows] for one in finalists]))
    weights = (1 - SHRINKAGE) * solved + SHRINKAGE / len(solved)
    return dict(zip((one.name for one in finalists), weights.tolist(), strict=True))


def blend_of(problem: Problem, finalists: Sequence[Composition]) -> Blend:
    if len(finalists) == 1:
        return finished(problem, "composition", {finalists[0].name: 1.0}, finalists[0].predictions)
    stack = np.stack([one.predictions for one in finalists])
    predictions = stack.mean(axis=0, dtype=float)
    for split in problem.scored_splits:
        weights = blend_weights(problem.truth, finalists, split.train)
        predictions[split.test] = np.tensordot(list(weights.values()), stack[:, split.test], axes=1)
    return finished(problem, "blend", blend_weights(problem.truth, finalists), predictions)


def finished(problem: Problem, choice: str, weights: dict[str, float], predictions: np.ndarray) -> Blend:
    truth = problem.truth
    calibration, predictions = calibrated(problem, predictions)
    rule = tune_decision(truth, predictions)
    loss = truth.mean_loss(predictions)
    return Blend(choice, weights, predictions, calibration, rule, loss, score(truth, predictions, rule))


def lead(problem: Problem, ours: Blend, theirs: Blend) -> int:
    """1 if ours is clearly better, -1 if clearly worse: in the user's metric, and where that is level, in the loss."""
    return lead_in_metric(problem, ours, theirs) or lead_in_loss(problem, ours, theirs)


def lead_in_metric(problem: Problem, ours: Blend, theirs: Blend) -> int:
    truth = problem.truth
    is_tied = problem.units.max() + 1 < len(problem.truth)
    # A metric need not be a mean over rows, so its paired error comes from blocks of rows.
    block_of = (problem.units if is_tied else np.argsort(np.argsort(truth.y, kind="stable"))) % BLOCKS
    blocks = [block_of == block for block in np.unique(block_of)]
    scores = [[signed_score(truth[rows], one.predictions[rows], one.rule) for rows in blocks] for one in (ours, theirs)]
    gains = np.subtract(scores[0], scores[1])
    gains = gains[np.isfinite(gains)]
    return _clear_sign(gains, gains.std(ddof=1) / len(gains) ** 0.5) if len(gains) > 1 else 0


def lead_in_loss(problem: Problem, ours: Blend, theirs: Blend) -> int:
    gains = problem.truth.row_losses(theirs.predictions) - problem.truth.row_losses(ours.predictions)
    return _clear_sign(gains, problem.standard_error(gains))


def _clear_sign(gains: np.ndarray, standard_error: float) -> int:
    """Two errors, because several challengers each get a try, and one of them would pass a single error by luck."""
    return int(np.sign(gains.mean())) if abs(gains.mean()) > 2 * standard_error + 1e-9 else 0
