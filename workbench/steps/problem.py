"""From the inputs to a problem that is ready to search: its splits, and plugins that are known to work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.api.losses import get_loss
from workbench.api.records import Metric, Task
from workbench.data.posing.dataset import Dataset
from workbench.data.posing.identity import Identity
from workbench.data.posing.problem import Problem
from workbench.exchange.final_tasks import FinalTasks
from workbench.explain.slices import check_slices
from workbench.fitting.context import SearchContext
from workbench.fitting.forecasting import for_forecasting
from workbench.host.sources import PluginSource
from workbench.migrations import FORMAT
from workbench.options.search import Options
from workbench.steps.constraints import checked_directions
from workbench.steps.inputs import Inputs
from workbench.steps.metric import try_metric
from workbench.steps.selection import EarlierMembers, check_settings, select_plugins
from workbench.steps.series import as_forecast
from workbench.steps.validation import check_splits, make_splits, plan_for, structure_of, usual_fits, why_splits
from workbench.store.record import Plan


@dataclass(frozen=True)
class Setup:
    options: Options  # as they were asked for
    plan: Plan
    dataset: Dataset
    context: SearchContext
    final_tasks: FinalTasks
    plugins: Sequence[PluginSource]  # those that the user gave
    baseline: float  # the score of a constant guess, or of the seasonal naive forecast
    reasons: dict[str, str]  # why the target, the task and the metric were chosen
    failures: dict[str, str]  # by plugin

    @property
    def identity(self) -> Identity:
        return Identity.of(self.dataset, self.context.problem.splits, self.options.monotone)

    def outline(self) -> dict[str, Any]:
        """How a summary starts."""
        target, metric = self.dataset.target, self.context.problem.task.metric
        scoring = {"metric": metric.name, "greater_is_better": metric.greater_is_better}
        return {"format": FORMAT, "target": target.name, "task": target.kind, **scoring}

    def forecast_outline(self) -> dict[str, Any] | None:
        """How a forecast's table was understood, or None for any other run."""
        recipe, history = self.context.problem.series, self.dataset.history
        if not recipe or not history:
            return None
        return {
            "horizon": recipe.horizon,
            "step": recipe.calendar.unit,
            "span": recipe.calendar.span(recipe.horizon),
            "season": recipe.season,
            "series": recipe.series_count,
            "rows": len(history.cells),
            "scored": len(self.context.problem.scored),
            "time": recipe.time,
            "keys": recipe.keys,
            "known": recipe.known,
            "fixed": [name for name in recipe.fixed if name not in recipe.keys],
            "past_only": recipe.past_only,
            "forecasters": recipe.forecasters,
            "quantiles": list(self.options.quantiles or []),
            "file": None,
        }


def pose_problem(inputs: Inputs, earlier: EarlierMembers | None = None) -> Setup:
    dataset, discovery, options = inputs.dataset, inputs.discovery, inputs.options
    check_slices(dataset, options)  # a mistake in --slice-by must show before any training
    y = fitting_values(dataset, inputs.metric)
    structure = structure_of(dataset, options)
    task = task_of(dataset, y, inputs.metric, options)
    plan = inputs.plan or replace(plan_for(options, task, dataset.preparation.honoured), fits=usual_fits(task))
    splits = list(inputs.splits) or make_splits(dataset, structure, options, plan)
    shares = weights_of(dataset, options)
    problem = Problem(dataset.table, y, task, splits, structure, shares, inputs.final_tasks.rows, dataset.target)
    problem = replace(problem, fits_for_folds=min(plan.fits, 1) if options.limits_time else plan.fits)
    catalogue = discovery.strict_catalogue()
    if series := dataset.preparation.series:
        problem = as_forecast(problem, dataset, series)
        catalogue = for_forecasting(catalogue, series)
    check_splits(problem, dataset, options)
    selected, left_out = select_plugins(catalogue, options, problem, discovery.executor, earlier or {})
    context = SearchContext(discovery.executor, problem, catalogue, selected)
    baseline, doubts = try_metric(context)
    check_settings(context)
    return Setup(
        options=options,
        plan=plan,
        dataset=replace(dataset, warnings=dataset.warnings + doubts),
        context=context,
        final_tasks=inputs.final_tasks,
        plugins=discovery.given,
        baseline=baseline,
        reasons=dataset.reasons | {"metric": inputs.why_metric, "splits": why_splits(dataset, options, plan)},
        failures=catalogue.faults() | left_out,
    )


def weights_of(dataset: Dataset, options: Options) -> np.ndarray | None:
    """With a mean of 1."""
    weights = dataset.row_metadata.get("weight")
    return weights.to_numpy() / weights.mean() if options.sample_weight else None


def fitting_values(dataset: Dataset, metric: Metric) -> np.ndarray:
    dataset.target.check(dataset.y, metric)
    return dataset.target.to_fitting_scale(dataset.y)


def task_of(dataset: Dataset, y: np.ndarray, metric: Metric, options: Options) -> Task:
    classes = len(dataset.target.classes)
    return Task(
        kind=dataset.target.kind,
        n_rows=len(y),
        n_columns=dataset.table.shape[1],
        n_classes=classes,
        metric=metric,
        seed=options.seed,
        skew=dataset.target.skew(y),
        quantiles=tuple(dataset.target.quantiles),
        monotone=checked_directions(dataset, options.monotone),
        stand_in=get_loss(metric.loss).stand_in,
    )
