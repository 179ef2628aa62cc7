"""A composition: some members, a combiner and its settings, scored on rows that it was not fitted on."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.api.losses import row_losses
from workbench.api.records import Combiner, Settings, View
from workbench.compose.diversity import diversity, imitating_weights
from workbench.data.problem import Problem
from workbench.fitting.combiner import CombinerFitter
from workbench.fitting.proposal import History, Proposal, preset_for, propose
from workbench.model.calibration import Calibration, calibrate
from workbench.model.parts import FittedCombiner
from workbench.model.scoring import tuned_score

NEGLIGIBLE_WEIGHT = 0.005


@dataclass(frozen=True)
class Composition:
    name: str
    combiner: str
    proposal: Proposal
    weights: dict[str, float]  # by member
    predictions: np.ndarray = field(repr=False)  # cross-fitted
    calibration: Calibration
    loss: float
    score: float
    diversity: float
    seconds: float
    part: bytes = field(repr=False)  # fitted on all scored rows
    fold_parts: list[bytes] = field(repr=False)

    def details(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "combiner": self.combiner,
            "settings": self.proposal.settings,
            "weights": self.weights,
            "loss": self.loss,
            "validation_score": self.score,
            "diversity": self.diversity,
            "fit_seconds": self.seconds,
        }


@dataclass(frozen=True)
class Request:
    name: str
    combiner: Combiner
    view: View
    members: list[str]
    turn: int
    seed: int
    history: History
    seconds: float
    fixed: Settings = field(default_factory=dict)


def fit_composition(problem: Problem, shortlist: dict[str, np.ndarray], request: Request) -> Composition:
    """A worker's job."""
    started, task, combiner = time.monotonic(), problem.task, request.combiner
    preset = preset_for(combiner.presets, task, request.turn)
    proposal = propose(lambda trial: combiner.build(trial, task), request.history, preset, request.seed, request.fixed)
    fitter = CombinerFitter(problem, combiner, request.view, proposal.settings, request.seed)
    splits, y = problem.scored_splits, problem.scored_y

    def fit(places: np.ndarray) -> FittedCombiner:
        return fitter.fit(members, places, time.monotonic() + request.seconds / (len(splits) + 2))

    names, everything = request.members, np.arange(len(y))
    members = np.stack([shortlist[name] for name in names])
    whole = fit(everything)
    weights = _own_weights(whole, len(names))
    if weights is not None and not (used := weights >= min(NEGLIGIBLE_WEIGHT, weights.max())).all():
        # A member that does next to nothing would still cost its full time at every prediction.
        names, members = [name for name, keep in zip(names, used, strict=True) if keep], members[used]
        whole = fit(everything)
        weights = _own_weights(whole, len(names))
    predictions, fold_parts = np.zeros((len(y), task.n_outputs)), []
    for split in splits:
        fitted = fit(split.train)
        predictions[split.test] = fitter.predict(fitted, members, split.test)
        fold_parts.append(fitted.dumps())
    part = whole.dumps()
    fitter.predict(FittedCombiner.loads(part), members, everything[:10])  # it must survive saving
    calibration = calibrate(task.loss, y, predictions, always=True) if whole.score_scale else Calibration()
    predictions = calibration.apply(predictions)
    if weights is None:
        weights = imitating_weights(members, predictions)
    return Composition(
        request.name,
        combiner.name,
        proposal,
        dict(zip(names, weights.tolist(), strict=True)),
        predictions.astype(np.float32),
        calibration,
        loss=float(row_losses(task.loss, y, predictions).mean()),
        score=tuned_score(task.metric, y, predictions),
        diversity=diversity(task.loss, y, members, weights),
        seconds=time.monotonic() - started,
        part=part,
        fold_parts=fold_parts,
    )


def _own_weights(fitted: FittedCombiner, count: int) -> np.ndarray | None:
    """The combiner's `weights_` as shares, if it has one for each member."""
    weights = getattr(fitted.estimator, "weights_", None)
    if not isinstance(weights, np.ndarray | list) or np.shape(weights) != (count,):
        return None
    shares = np.asarray(weights, dtype=float)
    return shares / shares.sum() if shares.min() >= 0 and 0 < shares.sum() < np.inf else None
