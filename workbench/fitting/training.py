"""Fitting a member on every split. These jobs run in workers."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from timeit import timeit
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from workbench.api.aliases import Json
from workbench.api.errors import UserError, describe, listed, traceback_of
from workbench.api.records import View
from workbench.data.posing.problem import Problem
from workbench.data.posing.truth import Truth
from workbench.fitting.learner import Fitter, Recipe, fit_view, last_step, rounds_of, sample_of, task_for, with_loss
from workbench.fitting.member import Member, MemberJob, Outcome
from workbench.fitting.proposal import listed_presets, propose_for, repeated, view_of
from workbench.fitting.timing import row_timing
from workbench.model.calibration import Calibration, calibrate, calibrated
from workbench.model.decision import tune_decision
from workbench.model.fitted import FittedLearner, Table, as_wanted_by
from workbench.model.monotone import violations
from workbench.model.scoring import score
from workbench.workers.executor import JobError

# Stopping on the rows that are then scored flatters the loss by about 1/rows, which is harmless from here up.
ROWS_TO_STOP_ON_TEST = 1000
MOST_STOPPING_ROWS = 20_000
PROBES = 3
SWEPT_ROWS = 20
TIMED_ROWS = 3000
LARGEST_MEMBER = 500 * 2**20
LARGEST_MATRIX = 60_000_000  # cells
TRIAL_WEIGHT = 0.1  # the share of the ensemble at which a candidate is judged
HOPELESS_LOSS_RATIO = 1.1


class GivenUp(Exception):
    """This ends a member's training. Its arguments are the outcome's status and reason."""


class CrossFit(NamedTuple):
    """A recipe's model for each split, before its predictions are calibrated and scored."""

    member: Member
    fold_models: list[bytes]
    gives_scores: bool  # in place of probabilities


@dataclass
class _Record:
    """What is noted while a recipe's fold models are fitted."""

    curves: list[Json] = field(default_factory=list)
    training_seconds: float = 0.0
    offered_seconds: float = 0.0


def fit_member(problem: Problem, job: MemberJob) -> tuple[Outcome, list[bytes]]:
    """What came of the job, and the pickled fold models if it finished."""
    started = time.monotonic()

    def fit(recipe: Recipe) -> tuple[Member, list[bytes]]:
        raw, fold_models, gives_scores = cross_fit(Fitter(problem, job.learner, job.views, recipe), job, started)
        return replace(finished(problem, raw, gives_scores), fit_seconds=time.monotonic() - started), fold_models

    return attempted(problem, job, started, fit)


def attempted(
    problem: Problem, job: MemberJob, started: float, fit: Callable[[Recipe], tuple[Member | None, list[bytes]]]
) -> tuple[Outcome, list[bytes]]:
    """Settle the job's recipe and `fit` it. Any failure becomes the outcome."""
    learner = job.learner
    outcome = Outcome(job.name, learner.name, "failed", 0.0)
    fold_models: list[bytes] = []

    try:
        task = task_for(with_loss(problem, job.loss), job.columns, job.rows)
        if job.is_repeat:
            proposal = repeated(learner, task, job.fixed, job.seed)
        else:
            proposal = propose_for(learner, task, job.turn, job.seed, job.history, job.fixed)
        outcome = replace(outcome, proposal=proposal, presets=len(listed_presets(learner.presets, task)))
        view = view_of(learner, proposal.settings)
        rows = job.rows and min(job.rows, _rows_that_fit(problem, job.views[view]))
        recipe = Recipe(learner.name, proposal.settings, view, job.seed, job.columns, rows, fitted_for=job.loss)
        member, fold_models = fit(recipe)
        outcome = replace(outcome, status="finished", member=member)
    except GivenUp as stop:
        outcome = replace(outcome, status=stop.args[0], reason=stop.args[1])
    except Exception as error:
        outcome = replace(outcome, reason=describe(error), traceback=traceback_of(error))
    return replace(outcome, seconds=time.monotonic() - started), fold_models


def outcome_of(job: MemberJob, future: Future[tuple[Outcome, list[bytes]]]) -> tuple[Outcome, list[bytes]]:
    """What `fit_member` gave, even if its worker was lost."""
    try:
        return future.result()
    except JobError as error:
        return Outcome(job.name, job.learner.name, "lost", 0.0, reason=str(error), traceback=error.traceback), []


def is_sampled(problem: Problem, member: Member) -> bool:
    return (member.recipe.rows or math.inf) < max(len(split.train) for split in problem.splits)


def stops_on_test(problem: Problem) -> bool:
    return min(len(split.test) for split in problem.splits) >= ROWS_TO_STOP_ON_TEST


def fit_on(
    fitter: Fitter, rows: np.ndarray, rounds: int | None, deadline: float = math.inf, number: int = 0
) -> FittedLearner:
    """Fit one model on these rows. With no rows to stop on, it trains as long as it did before.

    Each `number` has a seed of its own.
    """
    if fitter.stops_early and not fitter.takes_rounds:
        return _fit_with_inner_stop(fitter, number, rows, deadline)
    return fitter.fit(number, rows, rounds=rounds, deadline=deadline)


def finished(problem: Problem, raw: Member, gives_scores: bool = False) -> Member:
    """The member, calibrated and scored."""
    is_raw = gives_scores or problem.head.needs_calibration  # mere scores, or perhaps a mean
    calibration, predictions = calibrated(problem, raw.predictions, always=is_raw)
    return scored(problem, replace(raw, predictions=problem.as_stored(predictions), calibration=calibration))


def scored(problem: Problem, member: Member) -> Member:
    """The member, with the loss and the scores that its predictions earn."""
    truth = problem.truth
    predictions = member.predictions
    rule = tune_decision(truth, predictions)
    folds = [problem.indices(split.test) for split in problem.splits]
    return replace(
        member,
        rule=rule,
        loss=truth.mean_loss(predictions),
        score=score(truth, predictions, rule),
        fold_scores=[score(truth[indices], predictions[indices], rule) for indices in folds],
    )


def _rows_that_fit(problem: Problem, view: View) -> int:
    """A view may be far wider than the table."""
    matrix = fit_view(view, problem, sample_of(problem, problem.splits[0].train, 300))[1]
    return LARGEST_MATRIX // max(math.ceil(getattr(matrix, "size", 0) / 300), problem.task.n_columns)


def cross_fit(fitter: Fitter, job: MemberJob, started: float) -> CrossFit:
    problem = fitter.problem
    task = fitter.problem.task
    predictions = np.zeros((len(problem.scored), task.n_outputs))
    done = np.zeros(len(problem.scored), bool)
    fold_models = []
    rounds = []
    findings = []
    record = _Record()
    for fitted, split in zip(_fold_models(fitter, job, started, record), problem.splits, strict=True):
        indices = problem.indices(split.test)
        began = time.perf_counter()
        predictions[indices] = fitted.predict(problem.rows_of(split.test))
        done[indices] = True
        row_seconds = (time.perf_counter() - began) / len(indices)
        fold_models.append(fitted.dumps())
        rounds.append(rounds_of(fitted))
        record.curves.append(_curves_of(fitted))
        if hasattr(fitted.estimator, "findings"):
            X = as_wanted_by(fitted.estimator, fitted.matrix(Table(problem.rows_of(split.test))))
            y = fitter.answers(problem, split.test)
            findings += [_by_class(one, fitted) for one in fitted.estimator.findings(X, y)]
        if len(fold_models[-1]) * len(problem.splits) > LARGEST_MEMBER:
            raise UserError(f"Its fold models would take over {LARGEST_MEMBER >> 20} MB. Make it smaller.")
        if job.ensemble is not None and 2 * len(fold_models) < len(problem.splits):
            _drop_if_hopeless(problem.truth[done], predictions[done], job.ensemble[done])
    first = FittedLearner.loads(fold_models[0])  # one that cannot be read back must fail now, not in the final model
    if broken := violations(problem, fitted.predict, task.monotone, SWEPT_ROWS).columns:
        raise UserError(f"It says that it keeps `monotone`, but breaks that in {listed(broken)}.")
    member = Member(job.name, fitter.recipe, predictions, Calibration(), math.nan, math.nan)
    if len(indices) < TIMED_ROWS <= problem.further_rows:  # on fewer, a call's fixed cost would count for too much
        table = problem.rows_of(np.resize(problem.scored, TIMED_ROWS))
        row_seconds = timeit(lambda: fitted.predict(table), number=1) / TIMED_ROWS
    if math.isfinite(job.seconds):
        member = replace(member, offered_seconds=record.offered_seconds)
        with suppress(Exception):  # a plugin may refuse a single row
            member = replace(member, timing=row_timing(problem, first))
    member = replace(
        member,
        fit_seconds=time.monotonic() - started,
        training_seconds=record.training_seconds,
        size=sum(map(len, fold_models)),
        row_seconds=row_seconds,
        rounds=typical_rounds(rounds),
        findings=_averaged(findings),
        curves=record.curves[0],
    )
    return CrossFit(member, fold_models, fitted.score_scale is not None)


def _fold_models(fitter: Fitter, job: MemberJob, started: float, record: _Record) -> Iterator[FittedLearner]:
    """Yield a model for each split, stopped in a way that does not flatter its test rows."""
    problem = fitter.problem
    stops_early = fitter.stops_early
    splits = problem.splits
    is_large = stops_on_test(problem)
    is_probed = stops_early and not is_large and fitter.takes_rounds and len(splits) > 1 and not problem.is_ordered
    probes = splits[:PROBES] if is_probed else []
    deadlines = _deadlines(job, started, len(probes) + len(splits))
    # On a small table, a few folds are fitted only to tell the other folds how long to train.
    stops = []
    for fold, split in enumerate(probes):
        probe = fitter.fit(fold, split.train, validation=split.test, deadline=next(deadlines))
        stops.append(rounds_of(probe))
        record.curves.append(_curves_of(probe))
    for fold, (split, deadline) in enumerate(zip(splits, deadlines, strict=True)):
        began = time.monotonic()
        if is_probed or not stops_early:
            rounds = typical_rounds(stops[:fold] + stops[fold + 1 :])
            fitted = fitter.fit(fold, split.train, rounds=rounds, deadline=deadline)
        elif is_large:
            validation = sample_of(problem, split.test, min(fitter.recipe.rows or len(problem.y), MOST_STOPPING_ROWS))
            fitted = fitter.fit(fold, split.train, validation=validation, deadline=deadline)
        else:
            fitted = _fit_with_inner_stop(fitter, fold, split.train, deadline)
        record.training_seconds += time.monotonic() - began
        record.offered_seconds += deadline - began
        yield fitted


def _fit_with_inner_stop(fitter: Fitter, fold: int, rows: np.ndarray, deadline: float) -> FittedLearner:
    inner = fitter.problem.splits_within(rows)
    if not inner:
        return fitter.fit(fold, rows, deadline=deadline)
    return fitter.fit(fold, rows[inner[-1].train], validation=rows[inner[-1].test], deadline=deadline)


def _curves_of(fitted: FittedLearner) -> Json:
    curves = getattr(last_step(fitted.estimator), "curves_", {})
    return {str(name): [(int(step), float(loss)) for step, loss in curve] for name, curve in curves.items()}


def _deadlines(job: MemberJob, started: float, fits: int) -> Iterator[float]:
    """An equal share of the time left for each fit, less what the last one ran over to predict and save."""
    overhead = 0.0
    took = 0.0
    for left in range(fits, 0, -1):
        now = time.monotonic()
        # Giving up spares the worker, which being killed at the cap would not.
        if overhead > 0 and now + left * min(took, overhead + took / 2) > started + job.cap:
            raise GivenUp("late", "It is too slow for the time that was left.")
        share = (started + job.seconds - now) / left
        deadline = now + max(share - min(overhead, share / 2), 0) if math.isfinite(share) else math.inf
        yield deadline
        took = time.monotonic() - now
        overhead = max(time.monotonic() - deadline, 0)


def typical_rounds(rounds: list[int | None]) -> int | None:
    known = [count for count in rounds if count]
    return round(float(np.mean(known))) if known else None


def _by_class(line: dict[Any, Any], fitted: FittedLearner) -> Json:
    """A fold's estimator numbers only the classes that it saw."""
    classes = dict(enumerate(fitted.classes or []))
    return {f"class {classes[key]}" if key in classes else key: value for key, value in line.items()}


def _averaged(findings: list[Json]) -> list[Json]:
    """The folds' tables as one: the mean of the rows that agree in their first column, the commonest first."""
    if not findings:
        return []
    table = pd.DataFrame(findings)
    groups = table.groupby(table.columns[0], sort=False)
    return groups.mean().iloc[np.argsort(-groups.size().to_numpy(), kind="stable")].reset_index().to_dict("records")


def _drop_if_hopeless(truth: Truth, candidate: np.ndarray, ensemble: np.ndarray) -> None:
    """Hopeless is much worse than the ensemble alone, and clearly harmful in it."""
    before = truth.row_losses(ensemble)
    candidate = calibrate(truth, candidate).apply(candidate)
    if truth.mean_loss(candidate) > HOPELESS_LOSS_RATIO * before.mean():
        harm = truth.row_losses(ensemble + TRIAL_WEIGHT * (candidate - ensemble)) - before
        if harm.mean() > harm.std() / math.sqrt(len(truth)):
            raise GivenUp("dropped", "Its first folds showed that it would not help the ensemble.")
