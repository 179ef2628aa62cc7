"""A composition: some members, a combiner and its settings, scored on rows that it was not fitted on."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from workbench.api.aliases import Json
from workbench.api.records import Combiner, Settings, View
from workbench.compose.diversity import diversity, imitating_weights
from workbench.data.posing.problem import Problem
from workbench.fitting.combiner import CombinerFitter
from workbench.fitting.proposal import History, Proposal, propose_for
from workbench.fitting.timing import fastest_ms
from workbench.model.calibration import Calibration, calibrated
from workbench.model.fitted import FittedCombiner, Table
from workbench.model.scoring import tuned_score

NEGLIGIBLE_WEIGHT = 0.01
MOST_VALUES = 400_000  # of a member's predictions, for a combiner to learn from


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
    seed: int
    pickled: bytes = field(repr=False)  # fitted on all scored rows
    fold_models: list[bytes] = field(repr=False)  # pickled, one for each of the scored splits
    reads_features: bool = False
    combiner_ms: float = 0.0  # for a row on its own

    def details(self) -> Json:
        return {
            "name": self.name,
            "combiner": self.combiner,
            "settings": self.proposal.settings,
            "weights": self.weights,
            "loss": self.loss,
            "validation_score": self.score,
            "diversity": self.diversity,
            "fit_seconds": self.seconds,
            "seed": self.seed,
        }


@dataclass(frozen=True)
class CompositionJob:
    name: str
    combiner: Combiner
    view: View
    members: list[str]
    seed: int
    turn: int = 0
    history: History = ()
    seconds: float = math.inf
    fixed: Settings = field(default_factory=dict)
    keeps_all: bool = False  # even members that get next to no weight


def fit_composition(problem: Problem, pool: dict[str, np.ndarray], job: CompositionJob) -> Composition:
    """A worker's job: the composition, fitted on each scored split and on all scored rows."""
    started = time.monotonic()
    task = problem.task
    combiner = job.combiner
    proposal = propose_for(combiner, task, job.turn, job.seed, job.history, job.fixed)
    fitter = CombinerFitter(problem, combiner, job.view, proposal.settings, job.seed)
    splits = problem.scored_splits
    truth = problem.truth

    def fit(indices: np.ndarray) -> FittedCombiner:
        indices = indices[truth[indices].sample(MOST_VALUES // task.n_outputs)]
        return fitter.fit(members, indices, time.monotonic() + job.seconds / (len(splits) + 2))

    names = job.members
    everything = np.arange(len(truth))
    members = np.stack([pool[name] for name in names])
    whole = fit(everything)
    weights = _own_weights(whole, len(names))
    while not job.keeps_all and weights is not None:
        used = weights >= min(NEGLIGIBLE_WEIGHT, weights.max())
        if used.all():
            break
        # A member that does next to nothing would still cost its full time at every prediction.
        names = [name for name, keep in zip(names, used, strict=True) if keep]
        members = members[used]
        whole = fit(everything)
        weights = _own_weights(whole, len(names))
    # In time order the earliest rows have no past to learn a combiner from, so the best member stands in there.
    predictions = min(members, key=truth.mean_loss).astype(float)
    fold_models = []
    for split in splits:
        fitted = fit(split.train)
        predictions[split.test] = fitter.predict(fitted, members, split.test)
        fold_models.append(fitted.dumps())
    pickled = whole.dumps()
    fitter.predict(FittedCombiner.loads(pickled), members, everything[:10])  # it must survive saving
    row = Table(problem.rows_of(problem.scored[: int(whole.transformer is not None)]))
    combiner_ms = 0.0
    with suppress(Exception):  # a plugin may refuse a single row
        combiner_ms = fastest_ms(lambda: whole.predict(members[:, :1], row))
    calibration = Calibration()
    if whole.score_scale:
        calibration, predictions = calibrated(problem, predictions, always=True)
    if weights is None:  # then every member has some say, even if an average could do without it
        weights = (1 - NEGLIGIBLE_WEIGHT * len(names)) * imitating_weights(members, predictions) + NEGLIGIBLE_WEIGHT
    return Composition(
        job.name,
        combiner.name,
        proposal,
        dict(zip(names, weights.tolist(), strict=True)),
        problem.as_stored(predictions),
        calibration,
        loss=truth.mean_loss(predictions),
        score=tuned_score(truth, predictions),
        diversity=diversity(truth, members, weights),
        seconds=time.monotonic() - started,
        seed=job.seed,
        pickled=pickled,
        fold_models=fold_models,
        reads_features=whole.transformer is not None,
        combiner_ms=combiner_ms,
    )


def _own_weights(fitted: FittedCombiner, count: int) -> np.ndarray | None:
    """The combiner's `weights_` as shares, if it has one for each member."""
    weights = [getattr(estimator, "weights_", None) for estimator in fitted.estimators]
    if any(not isinstance(one, np.ndarray | list) or np.shape(one) != (count,) for one in weights):
        return None
    shares = np.array(weights, dtype=float).mean(axis=0)
    return shares / shares.sum() if shares.min() >= 0 and 0 < shares.sum() < np.inf else None
