"""From the inputs to a problem that is ready to search: its splits, and plugins that are known to work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.api.errors import UserError, listed
from workbench.api.losses import get_loss
from workbench.api.records import Metric, Task
from workbench.data.posing.dataset import Dataset
from workbench.data.posing.problem import Problem
from workbench.data.posing.splits import Split
from workbench.exchange.final_tasks import FinalTasks
from workbench.explain.slices import check_slices
from workbench.fitting.context import SearchContext
from workbench.host.sources import PluginSource
from workbench.model.scoring import to_fitting_scale
from workbench.options.search import Options
from workbench.steps.columns import select_columns, with_selection
from workbench.steps.constraints import checked_directions
from workbench.steps.inputs import Inputs
from workbench.steps.metric import try_metric
from workbench.steps.selection import EarlierMembers, check_settings, select_plugins
from workbench.steps.validation import check_splits, make_splits, structure_of, why_splits, with_plan
from workbench.store.folder import FORMAT


@dataclass(frozen=True)
class Setup:
    options: Options  # with the way of splitting settled
    dataset: Dataset
    context: SearchContext
    final_tasks: FinalTasks
    plugins: Sequence[PluginSource]  # those that the user gave
    baseline: float  # the score of a constant guess
    reasons: dict[str, str]  # why the target, the task and the metric were chosen
    failures: dict[str, str]  # by plugin

    def outline(self) -> dict[str, Any]:
        """How a summary starts."""
        target, metric = self.dataset.target, self.context.problem.task.metric
        scoring = {"metric": metric.name, "greater_is_better": metric.greater_is_better}
        return {"format": FORMAT, "target": target.name, "task": target.kind, **scoring}


def pose_problem(inputs: Inputs, splits: Sequence[Split] = (), earlier: EarlierMembers | None = None) -> Setup:
    """Without `splits`, the options make them."""
    dataset, discovery, asked = inputs.dataset, inputs.discovery, inputs.options
    check_slices(dataset, asked)  # a mistake in --slice-by must show before any training
    y, structure = _fitting_values(dataset, inputs.metric), structure_of(dataset, asked)
    task = _task(dataset, y, inputs.metric, asked)
    options, weights = with_plan(asked, task, dataset.ties), dataset.row_metadata.get("weight")
    splits = list(splits) or make_splits(dataset, structure, options, is_planned=not asked.folds)
    shares = weights.to_numpy() / weights.mean() if options.sample_weight else None
    problem = Problem(dataset.table, y, task, splits, structure, shares, inputs.final_tasks.rows)
    catalogue = discovery.strict_catalogue()
    check_splits(problem, dataset, options)
    selected, left_out = select_plugins(catalogue, options, problem, discovery.executor, earlier or {})
    context = SearchContext(discovery.executor, problem, catalogue, selected)
    baseline, doubts = try_metric(context)
    if options.max_columns and not dataset.selection:
        dataset = with_selection(dataset, select_columns(context, options), options.slice_by)
        context = replace(context, problem=problem.with_columns(list(dataset.table)))
    check_settings(context)
    dataset, final_tasks = replace(dataset, warnings=dataset.warnings + doubts), inputs.final_tasks.for_columns(dataset)
    reasons, failures = dataset.reasons | {"metric": inputs.why_metric}, catalogue.faults() | left_out
    reasons["splits"] = why_splits(dataset, options, asked)
    return Setup(options, dataset, context, final_tasks, discovery.given, baseline, reasons, failures)


def _fitting_values(dataset: Dataset, metric: Metric) -> np.ndarray:
    target = dataset.target
    if metric.log_target and dataset.y.min() < 0:
        raise UserError(f"{metric.name} takes logarithms, but {target.name!r} has negative values. Change --metric.")
    if not target.classes and (refusal := get_loss(metric.loss).refusal(dataset.y)):
        raise UserError(f"The metric {metric.name} cannot be used: {target.name!r} {refusal}.")
    if metric.ordinal and len(target.classes) > 2 and any(isinstance(label, str) for label in target.classes):
        raise UserError(
            f"{metric.name} needs classes in order, but {listed(target.classes)} are text. Number them by rank."
        )
    return to_fitting_scale(metric.log_target, dataset.y)


def _task(dataset: Dataset, y: np.ndarray, metric: Metric, options: Options) -> Task:
    classes = len(dataset.target.classes)
    return Task(
        kind=dataset.target.kind,
        n_rows=len(y),
        n_columns=dataset.table.shape[1],
        n_classes=classes,
        metric=metric,
        seed=options.seed,
        skew=float(np.mean(((y - y.mean()) / y.std()) ** 3)) if not classes and y.min() >= 0 else 0.0,
        quantiles=tuple(dataset.target.quantiles),
        monotone=checked_directions(dataset, options.monotone),
        stand_in=get_loss(metric.loss).stand_in,
    )
