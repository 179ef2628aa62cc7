"""From a problem to a pool: by searching for members, or by training known ones again."""

from collections.abc import Sequence
from concurrent.futures import Future

from workbench.api.errors import SearchError
from workbench.fitting.context import number_of
from workbench.fitting.member import Member, MemberJob, Outcome
from workbench.fitting.training import fit_member, outcome_of
from workbench.grow.grower import Grower
from workbench.grow.state import PoolState
from workbench.model.scoring import tuned_score
from workbench.steps.active_run import ActiveRun
from workbench.steps.metric import METRIC_SECONDS
from workbench.steps.serving import allowance_of


def grow_pool(pool: PoolState, run: ActiveRun) -> PoolState:
    context, budget = run.context, run.budget
    run.phase("growing")
    used_numbers = set(map(number_of, run.announced("member")))
    pool = pool.within(allowance_of(run))
    grower = Grower(context, budget, run.record, _Progress(run, pool).update)
    pool = grower.grow(pool, used_numbers)
    warn_of_ending(pool, run)
    return with_members(pool, "No member could be trained.")


def warn_of_ending(pool: PoolState, run: ActiveRun) -> None:
    """Warn if growing was stopped, or outlasted the budget."""
    context, budget = run.context, run.budget
    if budget.stop_requested.is_set():
        run.events.emit("hurried")
        cause = context.executor.trouble or "The search was stopped"
        run.warn(f"{cause}, so this is the best model so far. --resume goes on from it.")
        if not pool.members and not pool.failures():
            raise KeyboardInterrupt
    elif pool.members and budget.elapsed() > budget.seconds:
        remedy = " or use --holdout" if len(context.problem.splits) > 1 else ""
        run.warn(f"Reading and training alone outlasted the budget. For a better model, raise --time{remedy}.")


def train_again(members: Sequence[Member], run: ActiveRun) -> PoolState:
    run.phase("refitting")
    return with_members(PoolState.of(run.context.problem, trained_again(members, run)), "No member could be refitted.")


def trained_again(members: Sequence[Member], run: ActiveRun) -> list[Outcome]:
    context = run.context
    submitted = []
    for member in sorted(members, key=lambda member: -member.fit_seconds):
        (learner,) = context.catalogue.choose("learner", [member.recipe.learner], context.problem.task.kind)
        cap = context.hung_after + 30 * member.fit_seconds
        job = MemberJob.repeating(member, learner, context.selected.views_of(learner), cap)
        submitted.append((job, context.submit(fit_member, job, timeout=cap)))
    outcomes = []
    for job, future in submitted:
        outcome, fold_models = outcome_of(job, future)
        run.record(outcome, fold_models)
        outcomes.append(outcome)
        if not outcome.member:
            run.warn(f"{job.name} could not be refitted, so the new model lacks it. {outcome.reason}")
    return outcomes


def with_members(pool: PoolState, otherwise: str) -> PoolState:
    if not pool.members:
        raise SearchError(otherwise + "".join(f"\n  {name}: {reason}" for name, reason in pool.failures().items()))
    return pool


class _Progress:
    """As the pool grows, it frees evicted members' files, and announces the ensemble's score."""

    def __init__(self, run: ActiveRun, start: PoolState) -> None:
        self._run, self._latest = run, start
        self._scoring: Future[float] | None = None

    def update(self, state: PoolState) -> None:
        for name in state.evicted - self._latest.evicted:
            self._run.pool.evict(name)
        has_changed = state.weights.keys() != self._latest.weights.keys()
        self._latest = state
        if not has_changed or (self._scoring and not self._scoring.done()):
            return
        best = state.best_member()

        def announce(scoring: Future[float]) -> None:
            if not scoring.cancelled() and not scoring.exception():
                self._run.events.emit("standing", score=scoring.result(), best=best.name, best_score=best.score)

        # The metric is a plugin's code, so it runs in a worker, and the search does not wait for it.
        submit = self._run.context.executor.submit
        self._scoring = submit(tuned_score, state.problem.truth, state.ensemble, timeout=METRIC_SECONDS)
        self._scoring.add_done_callback(announce)
