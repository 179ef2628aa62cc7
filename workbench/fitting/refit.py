"""Fitting a validated member again, on all rows."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.api.records import Learner, View
from workbench.data.posing.problem import Problem
from workbench.fitting.learner import Fitter
from workbench.fitting.member import Member
from workbench.fitting.training import fit_on, is_sampled, stops_on_test
from workbench.model.fitted import FittedLearner

CHECKED_ROWS = 3000
TOLERANCE = 0.002  # of the loss
# A fit that validates its rounds goes on past the best one, until it is sure of it. A refit does not.
WAITED_ROUNDS = 5  # at least
WAITED_SHARE = 0.25  # of its time, at least
HURRIED_SHARE = 0.9  # of the time that it was offered


class Refitted(NamedTuple):
    pickled: bytes | None  # None if it turned out worse than the models that were validated
    seconds: float


def refit_member(
    problem: Problem,
    learner: Learner,
    views: Mapping[str, View],
    member: Member,
    seconds: float,
    number: int = 0,
    kind: type[Fitter] = Fitter,
) -> Refitted:
    """The member's recipe, fitted on all rows, or on the latest of them if it has time only for some."""
    began = time.monotonic()
    recipe = member.recipe if is_sampled(problem, member) else replace(member.recipe, rows=None)
    fitter = kind(problem, learner, views, recipe)
    fitted = fit_on(fitter, np.arange(len(problem.y)), member.rounds, began + seconds, number)
    is_kept = problem.is_ordered or member.readout or _is_sound(problem, member, fitted)
    return Refitted(fitted.dumps() if is_kept else None, time.monotonic() - began)


def refit_seconds(problem: Problem, member: Member) -> float:
    """How long that should take, or 0 if it would gain nothing: after a holdout, a sample would be no larger."""
    is_fixed = member.is_outside or member.recipe.is_student
    is_same_size = is_sampled(problem, member) and len(problem.splits) == 1 and not problem.is_ordered
    if not problem.is_refitted or is_fixed or is_same_size:
        return 0.0
    took = member.training_seconds or member.fit_seconds
    was_hurried = took > HURRIED_SHARE * (member.offered_seconds or math.inf)
    if member.rounds and stops_on_test(problem) and not was_hurried:
        took *= 1 - max(WAITED_SHARE, WAITED_ROUNDS / (member.rounds + WAITED_ROUNDS))
    return took * _scale(problem, member)


def refit_offer(problem: Problem, member: Member, granted: float) -> float:
    """The seconds until a refit's deadline, when it may take `granted`.

    A learner fits its effort to its deadline. So to be the model that was validated, it needs as long for each row.
    """
    if member.offered_seconds is None or granted < refit_seconds(problem, member):
        return granted
    return member.offered_seconds * _scale(problem, member)


def _is_sound(problem: Problem, member: Member, fitted: FittedLearner) -> bool:
    """No rows are left to validate it on. But on rows that it has seen, it must not lose to models that had not."""
    indices = problem.truth.sample(CHECKED_ROWS)
    truth = problem.truth[indices]
    predictions = member.calibration.apply(fitted.predict(problem.rows_of(problem.scored[indices])))
    validated = truth.row_losses(member.predictions[indices])
    harm = truth.row_losses(predictions) - validated
    sampling_error = harm.std() * math.sqrt(1 / len(harm) - 1 / len(problem.scored))
    return harm.mean() <= max(sampling_error, TOLERANCE * validated.mean())


def _scale(problem: Problem, member: Member) -> float:
    """The rows of a refit, over those of all the member's fold models."""
    rows = [len(split.train) for split in problem.splits]
    return 1 / len(rows) if is_sampled(problem, member) else len(problem.y) / sum(rows)
