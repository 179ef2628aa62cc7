"""A member: one recipe fitted on every split. These jobs run in workers."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import optuna
import pandas as pd

from workbench.api.errors import UserError, describe
from workbench.api.losses import row_losses
from workbench.api.records import Learner, Settings, View
from workbench.data.problem import Problem
from workbench.fitting.learner import Fitter, Recipe, choose_view, rounds_of, rows_of
from workbench.fitting.proposal import History, Proposal, preset_for, propose
from workbench.model.calibration import Calibration, calibrate
from workbench.model.parts import FittedLearner
from workbench.model.scoring import tuned_score

# Stopping on the rows that are then scored flatters the loss by about 1/rows, which is harmless from here up.
ROWS_TO_STOP_ON_TEST = 1000
PROBES = 3
LARGEST_MEMBER = 500 * 2**20
TRIAL_WEIGHT = 0.1  # the share of the ensemble at which a candidate is judged
HOPELESS_LOSS_RATIO = 1.1


@dataclass(frozen=True)
class Member:
    name: str
    recipe: Recipe
    predictions: np.ndarray = field(repr=False)  # calibrated, for the problem's scored rows
    calibration: Calibration
    loss: float
    score: float
    fit_seconds: float
    size: int
    rounds: int | None
    findings: list[dict[str, Any]]  # a table of the estimator's own, if it has one

    def details(self) -> dict[str, Any]:
        return {
            "name": self.name,
            **asdict(self.recipe),
            "calibration": asdict(self.calibration),
            "loss": self.loss,
            "validation_score": self.score,
            "fit_seconds": self.fit_seconds,
            "bytes": self.size,
            "rounds": self.rounds,
            "findings": self.findings,
        }


@dataclass(frozen=True)
class Order:
    """A request for one more member."""

    name: str
    learner: Learner
    views: Mapping[str, View]
    turn: int  # how many orders this learner has had before
    seed: int
    history: History
    seconds: float  # the time to aim for
    cap: float  # the time at which the job is killed
    rival: np.ndarray | None  # the ensemble's predictions, if a candidate that cannot help may be dropped
    fixed: Settings = field(default_factory=dict)
    columns: list[str] | None = None


@dataclass(frozen=True)
class Outcome:
    name: str
    learner: str
    status: str  # "finished", "dropped" (it could not help), "late" (no time for it), "failed" or "lost" (its worker)
    seconds: float
    proposal: Proposal | None = None
    member: Member | None = None
    reason: str = ""


class GivenUp(Exception):
    """Its arguments are the outcome's status and reason."""


def fit_member(problem: Problem, order: Order) -> tuple[Outcome, list[bytes]]:
    """What came of the order, and the pickled fold models if it finished."""
    started, learner = time.monotonic(), order.learner
    outcome = Outcome(order.name, learner.name, "failed", 0.0)
    parts: list[bytes] = []

    def suggest(trial: optuna.Trial) -> None:
        choose_view(trial, learner)
        learner.build(trial, task)

    try:
        task = problem.with_columns(order.columns).task
        preset = preset_for(learner.presets, task, order.turn)
        proposal = propose(suggest, order.history, preset, order.seed, order.fixed)
        outcome = replace(outcome, proposal=proposal)
        view = choose_view(optuna.trial.FixedTrial(proposal.settings), learner)
        recipe = Recipe(learner.name, proposal.settings, view, order.seed, order.columns)
        fitter = Fitter(problem, learner, order.views, recipe)
        member, parts = _fit_all_splits(fitter, order, started)
        outcome = replace(outcome, status="finished", member=member)
    except GivenUp as stop:
        outcome = replace(outcome, status=stop.args[0], reason=stop.args[1])
    except Exception as error:
        outcome = replace(outcome, reason=describe(error))
    return replace(outcome, seconds=time.monotonic() - started), parts


def refit_member(
    problem: Problem, learner: Learner, views: Mapping[str, View], member: Member, seconds: float
) -> bytes:
    """The member's recipe, fitted on all rows."""
    fitter, rows = Fitter(problem, learner, views, member.recipe), np.arange(len(problem.y))
    deadline = time.monotonic() + seconds
    if fitter.stops_early and not fitter.takes_rounds:
        return _fit_with_inner_stop(fitter, 0, rows, deadline).dumps()
    return fitter.fit(0, rows, rounds=member.rounds, deadline=deadline).dumps()


def _fit_all_splits(fitter: Fitter, order: Order, started: float) -> tuple[Member, list[bytes]]:
    problem, task = fitter.problem, fitter.problem.task
    predictions = np.zeros((len(problem.scored), task.n_outputs))
    done = np.zeros(len(problem.scored), bool)
    parts, rounds, findings = [], [], []
    for fitted, split in zip(_fold_models(fitter, order, started), problem.splits, strict=True):
        places = problem.places(split.test)
        predictions[places], done[places] = fitted.predict(rows_of(problem, split.test)), True
        parts.append(fitted.dumps())
        rounds.append(rounds_of(fitted))
        if hasattr(fitted.estimator, "findings"):
            findings += fitted.estimator.findings(fitted.matrix(rows_of(problem, split.test)), problem.y[split.test])
        if len(parts[-1]) * len(problem.splits) > LARGEST_MEMBER:
            raise UserError(f"Its fold models would take over {LARGEST_MEMBER >> 20} MB. Make it smaller.")
        if order.rival is not None and 2 * len(parts) < len(problem.splits):
            _drop_if_hopeless(task.loss, problem.scored_y[done], predictions[done], order.rival[done])
    FittedLearner.loads(parts[0])  # one that cannot be read back must fail now, not in the final model
    y = problem.scored_y
    calibration = calibrate(task.loss, y, predictions, always=fitted.score_scale is not None)
    predictions = calibration.apply(predictions).astype(np.float32)
    member = Member(
        order.name,
        fitter.recipe,
        predictions,
        calibration,
        loss=float(row_losses(task.loss, y, predictions).mean()),
        score=tuned_score(task.metric, y, predictions),
        fit_seconds=time.monotonic() - started,
        size=sum(map(len, parts)),
        rounds=_typical(rounds),
        findings=_averaged(findings),
    )
    return member, parts


def _fold_models(fitter: Fitter, order: Order, started: float) -> Iterator[FittedLearner]:
    """One model a split, each stopped in a way that does not flatter its test rows."""
    splits, stops_early = fitter.problem.splits, fitter.stops_early
    is_large = min(len(split.test) for split in splits) >= ROWS_TO_STOP_ON_TEST
    is_probed = stops_early and not is_large and fitter.takes_rounds and len(splits) > 1
    probes = splits[:PROBES] if is_probed else []
    deadlines = _deadlines(order, started, len(probes) + len(splits))
    # On a small table, a few folds are fitted only to tell the other folds how long to train.
    stops = [
        rounds_of(fitter.fit(fold, split.train, validation=split.test, deadline=next(deadlines)))
        for fold, split in enumerate(probes)
    ]
    for fold, (split, deadline) in enumerate(zip(splits, deadlines, strict=True)):
        if is_probed or not stops_early:
            yield fitter.fit(fold, split.train, rounds=_typical(stops[:fold] + stops[fold + 1 :]), deadline=deadline)
        elif is_large:
            yield fitter.fit(fold, split.train, validation=split.test, deadline=deadline)
        else:
            yield _fit_with_inner_stop(fitter, fold, split.train, deadline)


def _fit_with_inner_stop(fitter: Fitter, fold: int, rows: np.ndarray, deadline: float) -> FittedLearner:
    inner = fitter.problem.splits_within(rows)[-1]
    return fitter.fit(fold, rows[inner.train], validation=rows[inner.test], deadline=deadline)


def _deadlines(order: Order, started: float, fits: int) -> Iterator[float]:
    """An equal share of the time left for each fit, less what the last one ran over to predict and save."""
    overhead, took = 0.0, 0.0
    for left in range(fits, 0, -1):
        now = time.monotonic()
        # Giving up spares the worker, which being killed at the cap would not.
        if overhead > 0 and now + left * min(took, overhead + took / 2) > started + order.cap:
            raise GivenUp("late", "It is too slow for the time that was left.")
        share = (started + order.seconds - now) / left
        deadline = now + max(share - min(overhead, share / 2), 0) if math.isfinite(share) else math.inf
        yield deadline
        took = time.monotonic() - now
        overhead = max(time.monotonic() - deadline, 0)


def _typical(rounds: list[int | None]) -> int | None:
    known = [count for count in rounds if count]
    return round(float(np.mean(known))) if known else None


def _averaged(findings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The folds' tables as one: the mean of the rows that agree in their first column."""
    table = pd.DataFrame(findings)
    return table.groupby(table.columns[0], as_index=False, sort=False).mean().to_dict("records") if findings else []


def _drop_if_hopeless(loss: str, y: np.ndarray, candidate: np.ndarray, ensemble: np.ndarray) -> None:
    """Hopeless is much worse than the ensemble alone, and clearly harmful in it."""
    before, candidate = row_losses(loss, y, ensemble), calibrate(loss, y, candidate).apply(candidate)
    if row_losses(loss, y, candidate).mean() > HOPELESS_LOSS_RATIO * before.mean():
        harm = row_losses(loss, y, ensemble + TRIAL_WEIGHT * (candidate - ensemble)) - before
        if harm.mean() > harm.std() / math.sqrt(len(y)):
            raise GivenUp("dropped", "Its first folds showed that it would not help the ensemble.")
