"""From a pool to compositions, within any limits on the model's size, and from those to a blend."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from workbench.compose.blend import Blend, best_blend
from workbench.compose.ensemble import Ensemble, composed_again, plugins_of
from workbench.compose.light import LightSelection, choose_light, prediction_ms
from workbench.compose.study import Composer, Limits, Objective, Study, shortlist
from workbench.fitting.context import number_of
from workbench.fitting.member import Member
from workbench.grow.budget import SHORTEST_CAP
from workbench.grow.state import PoolState
from workbench.model.calibration import Calibration
from workbench.steps.active_run import ActiveRun

SMALLEST = 8  # members, which a limit on time may need though they score poorly


@dataclass(frozen=True)
class Compositions:
    pool: PoolState
    study: Study
    best: Member  # of those that the model may use
    light: LightSelection | None = None


@dataclass(frozen=True)
class Choice:
    """An ensemble, and what it was chosen from."""

    ensemble: Ensemble
    among: Compositions


def compose(pool: PoolState, run: ActiveRun) -> Compositions:
    context, options, budget, members = run.context, run.options, run.budget, list(pool.members.values())
    run.phase("composing")
    light = _select_light(members, run) if options.max_members or options.max_predict_ms else None
    members = [pool.members[name] for name in light.names] if light else members
    best = pool.best_member(members)
    study = Study(Objective(options.diversity, best.loss))
    with run.warn_on_failure(_alone(best)):
        cap = max(budget.composing, SHORTEST_CAP) if budget.is_timed else context.hung_after
        limits = Limits(
            budget.for_composing(pool.finishing(context.executor.slots, budget.seconds)), cap, budget.stop_requested
        )
        first = max(map(number_of, run.announced("composition")), default=-1) + 1
        study = Composer(context, members, options.diversity, limits, first).compose()
    for combiner, reason in study.failures.items():
        run.events.emit("warning", message=f"The combiner {combiner!r} is set aside. {reason}")
    return Compositions(pool, study, best, light)


def choose_blend(compositions: Compositions, run: ActiveRun) -> Choice:
    """If composing or blending has failed, the best member stands alone."""
    best, winners, are_named = compositions.best, compositions.study.winners(), bool(run.options.combiners)
    run.phase("blending")
    blend = Blend(
        "member",
        {best.name: 1.0},
        best.predictions,
        Calibration(least=run.context.problem.floor),
        best.rule,
        best.loss,
        best.score,
    )
    with run.warn_on_failure(_alone(best)):
        blend = run.context.submit(best_blend, winners, None if are_named and winners else best).result()
    if are_named and not winners:
        run.warn(f"None of the combiners that were asked for worked, so the model is {best.name} alone.")
    return Choice(Ensemble.of(blend, winners, compositions.pool.members, run.context.catalogue), compositions)


def blend_as_before(pool: PoolState, summary: Mapping[str, Any], run: ActiveRun) -> Choice:
    """The compositions of the run that has this summary, learnt from this pool."""
    ensemble = composed_again(run.context, pool.members, summary)
    study = Study(Objective(run.options.diversity, min(one.loss for one in ensemble.members)), ensemble.compositions)
    return Choice(ensemble, Compositions(pool, study, pool.best_member()))


def _alone(best: Member) -> str:
    return f"The members could not be blended, so the model is {best.name} alone."


def _select_light(members: list[Member], run: ActiveRun) -> LightSelection:
    context, most, most_ms = run.context, run.options.max_members, run.options.max_predict_ms
    smallest = sorted(members, key=lambda member: member.size)[:SMALLEST] if most_ms else []
    candidates = {one.name: one for one in [*shortlist(context.problem, members), *smallest]}
    timings = {
        name: context.submit(prediction_ms, plugins_of(context.catalogue, [one]), run.pool.fold_models(name)[0])
        for name, one in candidates.items()
        if most_ms and not one.is_outside
    }
    models, costs = context.problem.models_a_member, dict.fromkeys(candidates, 0.0)
    costs |= {name: math.inf if job.exception() else models * job.result() for name, job in timings.items()}
    predictions = {name: one.predictions for name, one in candidates.items()}
    light = context.submit(choose_light, predictions, costs, most or len(candidates), most_ms or math.inf).result()
    if most_ms and light.predict_ms > most_ms:
        run.warn(
            f"No member meets --max-predict-ms {most_ms:g}: the fastest takes {light.predict_ms:.1f} ms for 1,000 "
            "rows. With --holdout, a member is one model, not one for each fold."
        )
    return light
