"""From a blend to the saved model. It comes before all that describes it, so that nothing later can cost it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.api import shell
from workbench.api.errors import listed
from workbench.fitting.member import Member
from workbench.fitting.training import refit_member, refit_seconds
from workbench.grow.budget import SHORTEST_CAP, predicting_seconds, share_refits, shuffling_seconds
from workbench.model.folder import write_model
from workbench.model.intervals import fit_intervals, quantile_coverage
from workbench.model.model import Model
from workbench.model.option_metrics import is_of_options
from workbench.model.reference import reference_for
from workbench.steps.active_run import ActiveRun
from workbench.steps.composing import Choice
from workbench.steps.constraints import verify_monotone
from workbench.steps.front import announce_front
from workbench.steps.serving import cost_of_limits, cost_of_withholding
from workbench.steps.validation import time_column
from workbench.store.files import committing
from workbench.store.folder import MODEL


@dataclass(frozen=True)
class SavedModel:
    model: Model
    choice: Choice
    measured: dict[str, Any]  # for the summary


def save_model(choice: Choice, run: ActiveRun, final: Mapping[str, list[bytes]] = {}) -> SavedModel:
    """`final` holds, by member, any models that are to be saved in place of its fold models."""
    ensemble, study, problem = choice.ensemble, choice.among.study, run.context.problem
    front = announce_front(choice, run)
    intervals, reference, metric, predictions = None, None, problem.task.metric, ensemble.blend.predictions
    measured: dict[str, Any] = {"interval_coverage": {}, "quantile_coverage": {}, "monotone": None, "light": None}
    summarising = run.context.submit(reference_for, predictions, time_column(run.setup.dataset, run.options))
    if problem.task.quantiles:
        with run.warn_on_failure("The quantiles' coverage could not be measured."):
            measured["quantile_coverage"] = run.context.submit(quantile_coverage, predictions).result()
    elif not problem.task.is_classification:
        with run.warn_on_failure("The model has no prediction intervals."):
            intervals, measured["interval_coverage"] = run.context.submit(fit_intervals, predictions).result()
    with run.warn_on_failure("Without its run's folder, the model cannot give reasons or measure drift."):
        reference = summarising.result()
    fold_models = ensemble.stored_models(problem, run.pool)
    fold_models |= _refitted([member for member in ensemble.members if refit_seconds(problem, member)], run) | {**final}
    model = Model(
        schema=run.setup.dataset.schema,
        target=run.setup.dataset.target,
        log_target=metric.log_target,
        graph=ensemble.graph(fold_models),
        rule=ensemble.blend.rule,
        plugins=ensemble.plugins,
        metric=metric.name,
        metric_plugin=None if is_of_options(metric) else run.context.catalogue.source_of("metric", metric.name),
        scores_probabilities=metric.needs == "probabilities",
        weight_column=run.options.sample_weight,
        intervals=intervals,
        reference=reference,
    )
    with committing(run.folder / MODEL) as draft:
        write_model(model, draft)
    run.events.emit("model", weights=ensemble.weights, blend=ensemble.blend.weights, front=front)
    measured["stored_rows"] = None
    if withheld := choice.among.withheld:
        with run.warn_on_failure("The cost of leaving out members that hold training rows could not be measured."):
            measured["stored_rows"] = cost_of_withholding(choice.among.pool.members.values(), withheld, run)
    if study.serving.limits:
        with run.warn_on_failure("The finished model could not be measured against its limits."):
            measured["light"] = cost_of_limits(ensemble, choice.among.pool.members.values(), study.serving, model, run)
    with run.warn_on_failure("The finished model could not be tested for `monotone`."):
        measured["monotone"], warnings = verify_monotone(run.context, run.options, ensemble, model.graph)
        for message in warnings:
            run.warn(message)
    return SavedModel(model, choice, measured)


def _refitted(members: Sequence[Member], run: ActiveRun) -> dict[str, list[bytes]]:
    """After a holdout or in time order, members learn again from all rows, by weight while there is time."""
    context, budget, jobs, refitted = run.context, run.budget, {}, {}
    usual = {member.name: refit_seconds(context.problem, member) for member in members}
    after = budget.explaining + predicting_seconds(context.problem, members, budget.seconds)
    after += shuffling_seconds(context.problem, members, context.executor.slots, budget.seconds)
    room = max(budget.left() - after, SHORTEST_CAP) if budget.is_timed else math.inf
    # The latest rows matter too much to skip, so in time order a member hurries however little is left.
    granted = share_refits(usual, room, context.executor.slots, may_skip=not context.problem.is_ordered)
    for member in members:
        if member.name in granted and not budget.stop_requested.is_set():
            learner, seconds = context.catalogue.of_kind("learner")[member.recipe.learner], granted[member.name]
            cap = min(3 * seconds + SHORTEST_CAP, context.hung_after + 3 * usual[member.name])
            views = context.selected.views_of(learner)
            jobs[member.name] = context.submit(refit_member, learner, views, member, seconds, timeout=cap)
    if skipped := [member.name for member in members if member.name not in jobs]:
        remedy = f"`workbench blend {shell.quote(str(run.folder))}` makes a new run that does"
        run.warn(f"There was no time to refit {listed(skipped)} on all rows. {remedy}.")
    for name, job in jobs.items():
        with run.warn_on_failure(f"{name} could not be refitted on all rows, so it stays as validated."):
            refitted[name] = [job.result()]
    return refitted
