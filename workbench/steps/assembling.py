"""What is served: for each chosen member, the fitted models that predict for new rows.

Those are one or two that have learnt again from all rows, or else its validation models. A student's has learnt from
the whole of its teacher.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future

from workbench.api import shell
from workbench.api.errors import listed
from workbench.compose.ensemble import Ensemble
from workbench.fitting.member import Member
from workbench.fitting.refit import Refitted, refit_member
from workbench.grow.budget import SHORTEST_CAP, predicting_seconds, shuffling_seconds
from workbench.grow.grower import POLL_SECONDS
from workbench.grow.refits import Refit, refit_limits, refits_of, share_refits
from workbench.model.graph import Graph
from workbench.steps.active_run import ActiveRun
from workbench.workers.waiting import wait

NOTABLE_WEIGHT = 0.2  # of the members that there was no time to refit, between them

Started = tuple[Refit, Future[Refitted]]


def assemble(ensemble: Ensemble, run: ActiveRun) -> Graph:
    problem, pool = run.context.problem, run.pool
    own = [member for member in ensemble.members if not member.readout]  # a joint fit is refitted for all its targets
    wanted = refits_of(problem, own, ensemble.weights, max(run.context.executor.slots, 1) * run.budget.seconds)
    made = {member.name: len(pool.refits(member.name)) for member in own}
    refits = [one for one in wanted if one.number >= made[one.member.name]]
    due = [one.member.name for one in refits if one.is_due and one.number == 0]
    ended = set()
    for refit, job in _awaited(_started(refits, _room(own, run), run), run):
        ended.add(refit.member.name)
        _keep_if_sound(refit.member.name, job, run)
    models = ensemble.served_models(problem, pool)
    if not problem.has_folds:
        _warn_of_skipped([name for name in due if name not in ended], ensemble, run)
    elif not run.options.limits_time:  # together they are as good as a refit, only slower
        models |= {name: pool.fold_models(name) for name in due if not pool.refits(name)}
    return ensemble.graph(models)


def _started(refits: Sequence[Refit], room: float, run: ActiveRun) -> list[Started]:
    """Start them in order, while there is time."""
    context, problem = run.context, run.context.problem
    usual = {place: refit.seconds for place, refit in enumerate(refits)}
    # The latest rows matter too much to skip, so in time order a member hurries however little is left.
    granted = share_refits(usual, room, context.executor.slots, may_skip=not problem.is_ordered)
    started = []
    for place, refit in enumerate(refits):
        member = refit.member
        if place in granted and not run.budget.stop_requested.is_set():
            learner = context.catalogue.of_kind("learner")[member.recipe.learner]
            views = context.selected.views_of(learner)
            offer, cap = refit_limits(context, member, granted[place])
            job = context.submit(refit_member, learner, views, member, offer, refit.number, timeout=cap)
            started.append((refit, job))
    return started


def _awaited(started: Sequence[Started], run: ActiveRun) -> Iterator[Started]:
    """Wait for each in turn. Once the user asks to stop, those that are still running are given up."""
    for refit, job in started:
        while wait([job], POLL_SECONDS).not_done:
            if run.budget.stop_requested.is_set():
                run.context.executor.cancel(job)
                break
        else:
            yield refit, job


def _keep_if_sound(name: str, job: Future[Refitted], run: ActiveRun) -> None:
    with run.warn_on_failure(f"{name} could not be refitted on all rows, so it stays as validated."):
        pickled, seconds = job.result()
        if pickled:
            run.pool.add_refit(name, pickled)
        run.events.emit("refit", member=name, fit_seconds=seconds, is_served=bool(pickled))


def _warn_of_skipped(names: Sequence[str], ensemble: Ensemble, run: ActiveRun) -> None:
    if names and (run.context.problem.is_ordered or sum(ensemble.weights[name] for name in names) >= NOTABLE_WEIGHT):
        remedy = f"`workbench blend {shell.quote(str(run.folder))}` makes a new run that does"
        run.warn(f"There was no time to refit {listed(names)} on all rows. {remedy}.")


def _room(members: Sequence[Member], run: ActiveRun) -> float:
    """The seconds that are left once time is kept back for all that follows."""
    problem, budget = run.context.problem, run.budget
    if not budget.is_timed:
        return math.inf
    predicting = predicting_seconds(problem, members, budget.seconds)
    shuffling = shuffling_seconds(problem, members, run.context.executor.slots, budget.seconds)
    return max(budget.left() - budget.explaining - predicting - shuffling, SHORTEST_CAP)
