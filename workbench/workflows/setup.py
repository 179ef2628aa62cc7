"""From a table and options to a problem that is ready to search. All bad input is refused here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.api.errors import UserError, listed, unknown_name
from workbench.api.records import Metric, Record, Task
from workbench.data.dataset import Dataset, understand
from workbench.data.dialect import Dialect, Sheet, Source
from workbench.data.problem import Problem
from workbench.data.reading import read_sheet
from workbench.data.roles import Roles
from workbench.data.splits import Split
from workbench.data.suspicions import suspicions
from workbench.fitting.bench import Bench
from workbench.host.catalogue import Catalogue, suits
from workbench.host.given import as_records, as_source
from workbench.host.sources import PluginSource
from workbench.model.scoring import constant_guess, to_fitting_scale, tuned_score
from workbench.workers.executor import Executor, JobError
from workbench.workflows.discovery import Discovery
from workbench.workflows.lineup import check_settings, choose_lineup
from workbench.workflows.options import Options
from workbench.workflows.validation import check_splits, make_splits, ties_of, with_plan

RARE_SHARE = 0.1
METRIC_SECONDS = 30.0


@dataclass(frozen=True)
class Setup:
    options: Options  # with names in place of any objects
    dataset: Dataset
    catalogue: Catalogue
    bench: Bench
    plugins: list[PluginSource]  # those that the user gave
    baseline: float  # the score of a constant guess
    reasons: dict[str, str]  # why the target, the task and the metric were chosen
    failures: dict[str, str]  # by plugin


def set_up(source: Source, options: Options, executor: Executor) -> Setup:
    options, plugins = with_names(options)
    discovery = Discovery(executor, plugins, options.time)
    dataset = read_data(read_sheet(source, options.part(Dialect)), options, discovery)
    return pose(dataset, options, discovery, executor)


def with_names(options: Options) -> tuple[Options, list[PluginSource]]:
    """Objects passed from Python become plugins, and are then chosen by name like any other."""
    count = len(options.learners)
    converted = as_records([*options.learners, *options.plugins])
    learners, plugins = converted[:count], converted[count:]

    def named(kind: str, item: Any) -> str:
        if isinstance(item, Record) and type(item).__name__.lower() == kind:
            plugins.append(item)
            return item.name
        if not isinstance(item, str):
            raise UserError(f"Give a {kind} by its name or as a workbench.{kind.title()}, not as {item!r}.")
        return item

    options = replace(
        options,
        learners=[named("learner", item) for item in learners],
        combiners=[named("combiner", item) for item in options.combiners],
        metric=None if options.metric is None else named("metric", options.metric),
    )
    sources = list(dict.fromkeys(map(as_source, plugins)))
    return replace(options, plugins=[source.origin for source in sources]), sources


def read_data(sheet: Sheet, options: Options, discovery: Discovery) -> Dataset:
    roles = options.part(Roles)
    dataset = understand(sheet, roles)
    metric = discovery.strict_catalogue().of_kind("metric").get(options.metric)
    if metric and not options.task and (task := _task_that_suits(metric, dataset)):
        dataset = understand(sheet, replace(roles, task=task))
        dataset.reasons["task"] = f"because the metric is {metric.name}"
    return replace(dataset, warnings=dataset.warnings + suspicions(dataset))


def pose(
    dataset: Dataset, options: Options, discovery: Discovery, executor: Executor, splits: Sequence[Split] = ()
) -> Setup:
    """Without `splits`, the options make them."""
    catalogue = discovery.strict_catalogue()
    sliceable = [*dataset.table, *filter(None, [options.group_by, options.order_by])]
    if options.slice_by not in (None, *sliceable):
        raise unknown_name("feature", str(options.slice_by), sliceable, "--slice-by")
    metric, why_metric = _choose_metric(catalogue, dataset, options.metric)
    y = _fitting_values(dataset, metric)
    task, ties = _task(dataset, y, metric, options.seed), ties_of(dataset, options)
    asked, options = options, with_plan(options, task)
    weights = dataset.asides["weight"].to_numpy() / dataset.asides["weight"].mean() if options.sample_weight else None
    problem = Problem(dataset.table, y, task, list(splits) or make_splits(dataset, ties, options), ties, weights)
    check_splits(problem, options)
    lineup, left_out = choose_lineup(catalogue, options, problem, executor)
    bench = Bench(executor, problem, lineup)
    baseline = _baseline(bench)
    check_settings(bench)
    reasons, failures = dataset.reasons | {"metric": why_metric}, catalogue.faults() | left_out
    if options.holdout and not asked.holdout:
        reasons["splits"] = "because folds would be too slow for the budget"
    return Setup(options, dataset, catalogue, bench, list(discovery.given), baseline, reasons, failures)


def _task_that_suits(metric: Metric, dataset: Dataset) -> str | None:
    """Whole numbers can be classes or quantities. A metric that suits only the other reading settles it."""
    target = dataset.target
    other = "multiclass" if target.kind == "regression" else "regression"
    is_whole = not any(isinstance(label, str) for label in target.classes) and not (dataset.y % 1).any()
    return other if is_whole and suits(metric, other) and not suits(metric, target.kind) else None


def _choose_metric(catalogue: Catalogue, dataset: Dataset, asked: str | None) -> tuple[Metric, str]:
    kind = dataset.target.kind
    if asked:
        name, reason = asked, "as asked"
    elif kind == "regression":
        name, reason = "rmse", "the default for numbers"
    elif kind == "binary" and (rarer := np.bincount(dataset.y).min() / len(dataset.y)) < RARE_SHARE:
        name, reason = "average_precision", f"because one class has only {rarer:.1%} of the rows"
    else:
        name, reason = "accuracy", "the default for classes"
    return catalogue.choose("metric", [name], kind)[0], reason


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


def _baseline(bench: Bench) -> float:
    """Scoring a constant guess also shows whether the metric works at all."""
    try:
        return bench.executor.submit(_constant_score, bench.shared_problem, timeout=METRIC_SECONDS).result()
    except JobError as error:
        raise UserError(f"The metric {bench.problem.task.metric.name!r} does not work. {error}") from None


def _constant_score(problem: Problem) -> float:
    return tuned_score(problem.truth, constant_guess(problem))
