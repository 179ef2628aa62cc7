"""Fitting one recipe for all targets at once, which gives each of them a member. These jobs run in workers."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from workbench.api.records import DEFAULT_VIEW, Learner, View
from workbench.data.posing.joint import JointProblem
from workbench.data.posing.problem import Problem
from workbench.fitting.context import SearchContext, member_name, number_of
from workbench.fitting.learner import Fitter, Recipe, fit_view
from workbench.fitting.member import Member, MemberJob, Outcome
from workbench.fitting.readouts import read_out
from workbench.fitting.refit import refit_member
from workbench.fitting.training import attempted, cross_fit, finished
from workbench.workers.executor import Value

JOINT = "joint_"  # before a learner's name, for its joint fits
BORROWING = "borrowing_"  # the same, for a member that reads the other targets' predictions too
FILLING_COMPONENTS = 50
FILLING_PENALTIES = np.logspace(-1, 4, 6)


@dataclass(frozen=True, kw_only=True)
class TargetContext(SearchContext):
    """One target's context. Its jobs get their problem from the joint one, which workers have already."""

    joint: SearchContext
    index: int

    def submit(self, job: Callable[..., Value], *arguments: object, timeout: float | None = None) -> Any:
        cap = self.hung_after if timeout is None else timeout
        return self.joint.submit(_for_target, self.index, job, *arguments, timeout=cap)


def _for_target(problem: JointProblem, index: int, job: Callable[..., Value], *arguments: object) -> Value:
    return job(problem.of_target(index), *arguments)


@dataclass(frozen=True)
class JointFit:
    outcome: Outcome  # of the fit as a whole
    members: list[list[Member]]  # for each target
    fold_models: list[bytes]

    def outcomes(self, index: int) -> list[Outcome]:
        """What came of it for one target."""
        if not self.members:
            return [self.outcome]
        return [replace(self.outcome, name=one.name, member=one) for one in self.members[index]]


class JointFitter(Fitter):
    def answers(self, problem: Problem, rows: np.ndarray) -> np.ndarray:
        """All targets. Blanks are estimated from these rows alone, so that any multi-output estimator can be fitted."""
        assert isinstance(problem, JointProblem)
        y = problem.matrix[rows]
        if not np.isnan(y).any():
            return y
        key = hashlib.sha256(rows.tobytes()).digest()
        if key not in problem.filled:
            problem.filled[key] = filled(y, fit_view(self.views[DEFAULT_VIEW], problem, rows)[1], problem.spans)
        return problem.filled[key].copy()


def filled(y: np.ndarray, X: np.ndarray, spans: Sequence[np.ndarray]) -> np.ndarray:
    """The targets, with each one's blanks predicted linearly from the features and from the row's other targets."""
    from sklearn.linear_model import RidgeCV
    from sklearn.utils.extmath import randomized_svd

    is_known = ~np.isnan(y)
    plain = np.where(is_known, y, np.nansum(y, axis=0) / np.maximum(is_known.sum(axis=0), 1))
    if X.shape[1] > FILLING_COMPONENTS:
        left, sizes, _ = randomized_svd(X - X.mean(axis=0), FILLING_COMPONENTS, random_state=0)
        X = left * sizes
    whole = plain.copy()
    for span in spans:
        known = is_known[:, span[0]]
        if 2 < known.sum() < len(y):
            inputs = np.hstack([X, np.delete(plain, span, axis=1)])
            seen = y[known][:, span]
            estimates = RidgeCV(FILLING_PENALTIES).fit(inputs[known], seen).predict(inputs[~known])
            estimates = estimates.reshape(-1, len(span)).clip(seen.min(axis=0), seen.max(axis=0))
            whole[np.ix_(~known, span)] = estimates
    return whole


def fit_joint(problem: JointProblem, job: MemberJob, borrowers: Mapping[int, bool] | None = None) -> JointFit:
    """A member for each target, and another for any that validates clearly better with the others' predictions.

    To repeat a fit, `borrowers` names the targets that need it, and says of each whether it needs that second member.
    """
    started = time.monotonic()
    members: list[list[Member]] = []

    def fit(recipe: Recipe) -> tuple[None, list[bytes]]:
        whole, fold_models, _ = cross_fit(JointFitter(problem, job.learner, job.views, recipe), job, started)
        wanted = range(len(problem.parts)) if borrowers is None else borrowers
        found = {index: _members(problem, index, whole, (borrowers or {}).get(index)) for index in wanted}
        members.extend(found.get(index, []) for index in range(len(problem.parts)))
        return None, fold_models

    outcome, fold_models = attempted(problem, replace(job, loss=None), started, fit)
    return JointFit(replace(outcome, learner=JOINT + job.learner.name), members, fold_models)


def refit_joint(
    problem: JointProblem, learner: Learner, views: Mapping[str, View], member: Member, seconds: float
) -> bytes:
    """As `refit_member`, for the model that a joint member reads."""
    member = replace(member, recipe=replace(member.recipe, fitted_for=None))
    return cast(bytes, refit_member(problem, learner, views, member, seconds, kind=JointFitter).pickled)


def kind_of(member: Member) -> str:
    """Its learner's name, marked if it comes from a joint fit."""
    return JOINT + member.recipe.learner if member.readout else member.recipe.learner


def fit_of(member: Member) -> str:
    """What the members that come from one joint fit have in common."""
    return repr(replace(member.recipe, fitted_for=None))


def _members(joint: JointProblem, index: int, whole: Member, must_borrow: bool | None) -> list[Member]:
    part = joint.parts[index]
    outputs = whole.predictions[joint.indices(part.target.rows[part.problem.scored])]
    members = []
    for readout, predictions in read_out(joint, index, outputs, must_borrow):
        name = member_name((BORROWING if readout.borrows else JOINT) + whole.recipe.learner, number_of(whole.name))
        members.append(finished(part.problem, replace(whole, name=name, predictions=predictions, readout=readout)))
    return members
