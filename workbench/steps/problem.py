"""From the inputs to a problem that is ready to search: its splits, and plugins that are known to work."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.api.errors import UserError, listed
from workbench.api.records import Metric, Task
from workbench.data.dataset import Dataset
from workbench.data.problem import Problem
from workbench.data.sampling import stratified_sample
from workbench.data.splits import Split
from workbench.exchange.final_tasks import FinalTasks
from workbench.explain.slices import slice_columns
from workbench.fitting.context import SearchContext
from workbench.host.sources import PluginSource
from workbench.model.scoring import Rule, constant_guess, signed_score, to_fitting_scale, tuned_score
from workbench.options.search import Options
from workbench.steps.inputs import Inputs
from workbench.steps.selection import EarlierMembers, check_settings, select_plugins
from workbench.steps.validation import check_splits, make_splits, structure_of, with_plan
from workbench.store.folder import FORMAT
from workbench.workers.executor import JobError

METRIC_SECONDS = 30.0
JUDGED_ROWS = 2000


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
    slice_columns(dataset, asked)  # a mistake in --slice-by must show before any training
    y, structure = _fitting_values(dataset, inputs.metric), structure_of(dataset, asked)
    task = _task(dataset, y, inputs.metric, asked.seed)
    options, weights = with_plan(asked, task), dataset.row_metadata.get("weight")
    splits = list(splits) or make_splits(dataset, structure, options)
    shares = weights.to_numpy() / weights.mean() if options.sample_weight else None
    problem = Problem(dataset.table, y, task, splits, structure, shares, inputs.final_tasks.rows)
    catalogue = discovery.strict_catalogue()
    check_splits(problem, options)
    selected, left_out = select_plugins(catalogue, options, problem, discovery.executor, earlier or {})
    context = SearchContext(discovery.executor, problem, catalogue, selected)
    baseline, is_backwards = _baseline(context)
    if is_backwards:
        warning = (
            f"By {task.metric.name}, a constant guess beats the truth. Is its `greater_is_better` the wrong way round?"
        )
        dataset = replace(dataset, warnings=[*dataset.warnings, warning])
    check_settings(context)
    reasons, failures = dataset.reasons | {"metric": inputs.why_metric}, catalogue.faults() | left_out
    if options.holdout and not asked.holdout:
        reasons["splits"] = "because folds would be too slow for the budget"
    return Setup(options, dataset, context, inputs.final_tasks, discovery.given, baseline, reasons, failures)


def _fitting_values(dataset: Dataset, metric: Metric) -> np.ndarray:
    target = dataset.target
    if metric.log_target and dataset.y.min() < 0:
        raise UserError(f"{metric.name} takes logarithms, but {target.name!r} has negative values. Change --metric.")
    if metric.ordinal and len(target.classes) > 2 and any(isinstance(label, str) for label in target.classes):
        raise UserError(
            f"{metric.name} needs classes in order, but {listed(target.classes)} are text. Number them by rank."
        )
    return to_fitting_scale(metric.log_target, dataset.y)


def _task(dataset: Dataset, y: np.ndarray, metric: Metric, seed: int) -> Task:
    classes = len(dataset.target.classes)
    return Task(
        kind=dataset.target.kind,
        n_rows=len(y),
        n_columns=dataset.table.shape[1],
        n_classes=classes,
        metric=metric,
        seed=seed,
        skew=float(np.mean(((y - y.mean()) / y.std()) ** 3)) if not classes and y.min() >= 0 else 0.0,
    )


def _baseline(context: SearchContext) -> tuple[float, bool]:
    """A constant guess's score, and whether it beats the truth's. That shows whether the metric works at all."""
    try:
        return context.submit(_constant_score, timeout=METRIC_SECONDS).result()
    except JobError as error:
        raise UserError(f"The metric {context.problem.task.metric.name!r} does not work. {error}") from None


def _constant_score(problem: Problem) -> tuple[float, bool]:
    truth, guess = problem.truth, constant_guess(problem)
    baseline, rows = tuned_score(truth, guess), stratified_sample(truth.y, JUDGED_ROWS)
    right = np.eye(guess.shape[1])[truth.y[rows]] if problem.task.is_classification else truth.y[rows, None]
    with suppress(Exception):  # a metric may refuse certainty, or need every row
        return baseline, signed_score(truth[rows], right, Rule()) < signed_score(truth[rows], guess[rows], Rule())
    return baseline, False
