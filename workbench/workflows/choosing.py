"""From a pool to an ensemble: compose and blend, within any limits on the model's size."""

import math
from dataclasses import dataclass

from workbench.api.errors import SearchError
from workbench.compose.blend import Blend, choose_blend
from workbench.compose.light import Light, choose_light, prediction_ms
from workbench.compose.study import Composer, Limits, Objective, Study, shortlist
from workbench.fitting.bench import number_of
from workbench.fitting.member import Member
from workbench.grow.budget import Budget
from workbench.grow.standing import Standing
from workbench.model.calibration import Calibration
from workbench.model.scoring import Rule
from workbench.store.events import read_events
from workbench.workflows.ensemble import Ensemble, plugins_of
from workbench.workflows.journal import Journal
from workbench.workflows.setup import Setup

SHORTEST_CAP = 2.0  # seconds: however late it is, a job that is not hanging gets to finish
SMALLEST = 8  # members, which a limit on time may need though they score poorly


@dataclass(frozen=True)
class Choice:
    standing: Standing
    study: Study
    ensemble: Ensemble
    light: Light | None = None


def choose(setup: Setup, budget: Budget, journal: Journal, standing: Standing) -> Choice:
    """If composing or blending fails, the best member stands alone."""
    if not (members := list(standing.members.values())):
        if budget.hurry.is_set() and not standing.failures():
            raise KeyboardInterrupt
        raise SearchError(f"No member could be trained.{causes(standing.failures())}")
    bench, options = setup.bench, setup.options
    journal.phase("composing")
    light = _lighten(setup, budget, journal, members) if options.max_members or options.max_predict_ms else None
    members = [standing.members[name] for name in light.names] if light else members
    best = standing.best_member(members)
    study = Study(Objective(options.diversity, best.loss))
    blend = Blend("member", {best.name: 1.0}, best.predictions, Calibration(), Rule(), best.loss, best.score)
    with journal.sparing(f"The members could not be blended, so the model is {best.name} alone."):
        study = _compose(setup, budget, journal, members, standing.refitting(bench.executor.slots))
        journal.phase("blending")
        alone = None if options.combiners and study.compositions else best
        arguments = bench.shared_problem, study.winners(), alone
        blend = bench.executor.submit(choose_blend, *arguments, timeout=budget.hung_after).result()
    if options.combiners and not study.compositions:
        journal.warn(f"None of the combiners that were asked for worked, so the model is {best.name} alone.")
    return Choice(standing, study, Ensemble.of(blend, study.winners(), standing.members, setup.catalogue), light)


def causes(failures: dict[str, str]) -> str:
    return "".join(f"\n  {name}: {reason}" for name, reason in failures.items())


def _compose(setup: Setup, budget: Budget, journal: Journal, members: list[Member], refitting: float) -> Study:
    cap = max(budget.composing, SHORTEST_CAP) if budget.is_timed else budget.hung_after
    limits = Limits(budget.for_composing(refitting), cap, budget.hurry)
    # After a resume, names must not repeat.
    earlier = [number_of(one["name"]) for one in read_events(journal.pool.run) if one["event"] == "composition"]
    study = Composer(setup.bench, members, setup.options.diversity, limits, max(earlier, default=-1) + 1).compose()
    for combiner, reason in study.failures.items():
        journal.events.emit("warning", message=f"The combiner {combiner!r} is set aside. {reason}")
    return study


def _lighten(setup: Setup, budget: Budget, journal: Journal, members: list[Member]) -> Light:
    bench, options, cap = setup.bench, setup.options, budget.hung_after
    smallest = sorted(members, key=lambda member: member.size)[:SMALLEST] if options.max_predict_ms else []
    candidates = {one.name: one for one in [*shortlist(bench.problem, members), *smallest]}
    timings = {
        one.name: bench.executor.submit(
            prediction_ms,
            bench.shared_problem,
            plugins_of(setup.catalogue, [one]),
            journal.pool.part_files(one.name)[0].read_bytes(),
            timeout=cap,
        )
        for one in candidates.values()
        if options.max_predict_ms and not one.is_outside
    }
    models = bench.problem.models_a_member
    costs = dict.fromkeys(candidates, 0.0)
    costs |= {name: math.inf if job.exception() else models * job.result() for name, job in timings.items()}
    predictions = {name: one.predictions for name, one in candidates.items()}
    limits = options.max_members or len(candidates), options.max_predict_ms or math.inf
    light = bench.executor.submit(choose_light, bench.shared_problem, predictions, costs, *limits, timeout=cap).result()
    if light.predict_ms > limits[1]:
        journal.warn(
            f"No member meets --max-predict-ms {limits[1]:g}: the fastest takes {light.predict_ms:.1f} ms for 1,000 "
            "rows. With --holdout, a member is one model, not one for each fold."
        )
    return light
