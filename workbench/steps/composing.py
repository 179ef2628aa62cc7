"""From a pool to compositions, and from those to a blend within any limits on the model's cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from workbench.compose.blend import Blend, best_blend, unless_worse
from workbench.compose.choice import Chooser
from workbench.compose.composer import Composer, Limits
from workbench.compose.ensemble import Ensemble, composed_again
from workbench.compose.study import Objective, Study
from workbench.fitting.context import number_of
from workbench.fitting.member import Member
from workbench.grow.budget import SHORTEST_CAP
from workbench.grow.state import PoolState
from workbench.model.calibration import Calibration
from workbench.steps.active_run import ActiveRun
from workbench.steps.serving import bare_model, latency_aim, least_aim, measured_ms, serving_of
from workbench.steps.stored_rows import allowed_pool
from workbench.store.pool import Pool
from workbench.store.record import CompositionRecipe

LATENCY_TRIES = 5


@dataclass(frozen=True)
class Compositions:
    pool: PoolState
    study: Study
    source: Pool | None = None  # the run whose study stands for this one's, as a composition was taken from it
    withheld: Sequence[Member] = ()  # those that the pool lacks, since they hold training rows


@dataclass(frozen=True)
class Choice:
    """An ensemble, and what it was chosen from."""

    ensemble: Ensemble
    among: Compositions


def uncomposed(pool: PoolState, run: ActiveRun, models: int | None = None) -> Compositions:
    """With no composition yet. `models` is how many of each member's are saved, if not the usual number."""
    pool, withheld = allowed_pool(pool, run.context.catalogue, run.options)
    members = list(pool.members.values())
    objective = Objective(run.options.diversity, min(member.loss for member in members))
    serving = serving_of(members, run, models or run.context.problem.models_a_member)
    return Compositions(pool, Study(objective, serving), withheld=withheld)


def compose(pool: PoolState, run: ActiveRun) -> Compositions:
    context, budget = run.context, run.budget
    run.phase("composing")
    compositions = uncomposed(pool, run)
    pool, study = compositions.pool, compositions.study
    with run.warn_on_failure("The composition study ended early."):
        cap = max(budget.composing, SHORTEST_CAP) if budget.is_timed else context.hung_after
        seconds = budget.for_composing(pool.finishing(context.executor.slots, budget.seconds))
        first = max(map(number_of, run.announced("composition")), default=-1) + 1
        limits = Limits(seconds, cap, budget.stop_requested)
        Composer(context, list(pool.members.values()), study, limits, first).compose()
    for combiner, reason in study.failures.items():
        run.events.emit("warning", message=f"The combiner {combiner!r} is set aside. {reason}")
    return compositions


def choose_blend(compositions: Compositions, run: ActiveRun) -> Choice:
    """Under --max-latency-ms the model is timed, and chosen again if it is slower than its parts promised."""
    run.phase("blending")
    study = compositions.study
    aim = latency_aim(run)
    chooser = Chooser(run.context.problem, study, compositions.pool.members, aim)
    ensemble = _ensemble(compositions.pool, chooser, run)
    with run.warn_on_failure("The model could not be timed for --max-latency-ms."):
        for _ in range(LATENCY_TRIES if math.isfinite(aim) else 0):
            graph = ensemble.graph(ensemble.served_models(run.context.problem, run.pool))
            took = measured_ms(bare_model(graph, run, ensemble.plugins), run)
            if took <= aim:
                break
            # Only half of the way, since one slow timing should not rule out all the models that fit.
            most_ms = study.latency_ms(ensemble.compositions, ensemble.weights) * math.sqrt(aim / took)
            ensemble = _ensemble(compositions.pool, replace(chooser, most_ms=max(most_ms, least_aim(run))), run)
    if run.options.combiners and not ensemble.compositions:
        cause = "is fast enough" if study.compositions else "worked"
        run.warn(
            f"None of the combiners that were asked for {cause}, so the model is {ensemble.members[0].name} alone."
        )
    return Choice(ensemble, compositions)


def blend_as_before(
    pool: PoolState, recipes: Sequence[CompositionRecipe], run: ActiveRun, source: Pool | None = None
) -> Choice:
    """An earlier run's compositions, learnt from this pool. With none, the pool's first member stands alone."""
    compositions = uncomposed(pool, run)
    alone = [one.members[0] for one in recipes if not one.combiner]  # a point of the front may be a member
    combined = [one for one in recipes if one.combiner]
    ensemble = composed_again(run.context, compositions.pool.members, combined, alone or pool.members)
    compositions.study.compositions += ensemble.compositions
    return Choice(ensemble, replace(compositions, source=source))


def _ensemble(pool: PoolState, chooser: Chooser, run: ActiveRun) -> Ensemble:
    """If composing or blending has failed, or no composition is fast enough, one member stands alone."""
    context = run.context
    best = _best_member(pool, chooser)
    compositions = chooser.study.compositions
    calibration = Calibration(least=context.problem.floor)
    rule = best.rule or context.problem.head.plain_decision
    blend = Blend("member", {best.name: 1.0}, best.predictions, calibration, rule, best.loss, best.score)
    with run.warn_on_failure(f"The members could not be blended, so the model is {best.name} alone."):
        contenders = chooser.contenders()
        may_stand_alone = not contenders or not (run.options.combiners or chooser.least_diversity)
        found = context.submit(best_blend, contenders, best if may_stand_alone else None).result()
        finalists = [one for one in compositions if one.name in found.weights]
        cheaper = chooser.cheaper_than(finalists) if finalists else None
        if cheaper:
            rival = None if chooser.has_riders(finalists) else found
            found = context.submit(unless_worse, cheaper, rival).result()
        blend = found
    return Ensemble.of(blend, compositions, pool.members, context.catalogue)


def _best_member(pool: PoolState, chooser: Chooser) -> Member:
    """Of those within the limits, or else the fastest."""
    members = list(pool.members.values())
    serving = chooser.study.serving
    allowed = [one for one in members if serving.allows([one.name])]
    fast = [one for one in allowed if chooser.allows([], [one.name])]
    return pool.best_member(fast) if fast else min(allowed, key=lambda one: serving.latency.of([one.name]))
