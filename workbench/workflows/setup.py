"""From a table and options to a problem that is ready to search. All bad input is refused here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.api.errors import UserError, listed
from workbench.api.records import Metric, Record, Task
from workbench.data.dataset import Dataset, read_dataset
from workbench.data.problem import Problem
from workbench.data.reading import Source
from workbench.data.splits import Split, make_folds, make_holdout
from workbench.fitting.bench import Bench
from workbench.host.catalogue import Catalogue, suits
from workbench.host.given import as_records, as_source
from workbench.host.sources import PluginSource
from workbench.model.scoring import constant_guess, to_fitting_scale, tuned_score
from workbench.workers.executor import Executor, JobError
from workbench.workflows.discovery import Discovery
from workbench.workflows.lineup import check_settings, choose_lineup
from workbench.workflows.options import Options

FOLDS = 5
FEWEST_ON_A_SIDE = 5
RARE_SHARE = 0.1
METRIC_SECONDS = 30.0


@dataclass(frozen=True)
class Setup:
    options: Options  # with names in place of any objects
    dataset: Dataset
    catalogue: Catalogue
    bench: Bench
    baseline: float  # the score of a constant guess
    reasons: dict[str, str]  # why the target, the task and the metric were chosen
    failures: dict[str, str]  # by plugin


def set_up(source: Source, options: Options, executor: Executor) -> Setup:
    options, given = _with_names(options)
    discovery = Discovery(executor, given, options.time)
    dataset = _read(source, options, options.task)
    catalogue = discovery.strict_catalogue()
    dataset = _as_the_metric_needs(source, dataset, catalogue, options)
    metric, why_metric = _choose_metric(catalogue, dataset, options.metric)
    problem = _pose(dataset, metric, options)
    lineup, left_out = choose_lineup(catalogue, options, problem)
    bench = Bench(executor, problem, lineup)
    check_settings(bench)
    reasons = dataset.reasons | {"metric": why_metric}
    return Setup(options, dataset, catalogue, bench, _baseline(bench), reasons, catalogue.faults() | left_out)


def _with_names(options: Options) -> tuple[Options, list[PluginSource]]:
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
    sources = [as_source(plugin) for plugin in plugins]
    return replace(options, plugins=[source.origin for source in sources]), sources


def _read(source: Source, options: Options, task: str | None) -> Dataset:
    return read_dataset(source, target=options.target, task=task, positive=options.positive, drop=options.drop)


def _as_the_metric_needs(source: Source, dataset: Dataset, catalogue: Catalogue, options: Options) -> Dataset:
    """Whole numbers can be classes or quantities. Without --task, a metric that suits only one settles it."""
    metric, target = catalogue.of_kind("metric").get(options.metric), dataset.target
    other = "multiclass" if target.kind == "regression" else "regression"
    if options.task or not metric or suits(metric, target.kind) or not suits(metric, other):
        return dataset
    if any(isinstance(label, str) for label in target.classes) or (dataset.y % 1).any():
        return dataset
    dataset = _read(source, options, other)
    return replace(dataset, reasons=dataset.reasons | {"task": f"because the metric is {metric.name}"})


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


def _pose(dataset: Dataset, metric: Metric, options: Options) -> Problem:
    target = dataset.target
    if metric.log_target and dataset.y.min() < 0:
        raise UserError(f"{metric.name} takes logarithms, but {target.name!r} has negative values. Change --metric.")
    if metric.ordinal and len(target.classes) > 2 and any(isinstance(label, str) for label in target.classes):
        raise UserError(
            f"{metric.name} needs classes in order, but {listed(target.classes)} are text. Number them by rank."
        )
    y = to_fitting_scale(metric.log_target, dataset.y)
    task = Task(
        kind=target.kind,
        n_rows=len(y),
        n_columns=dataset.table.shape[1],
        n_classes=len(target.classes),
        metric=metric,
        seed=options.seed,
        skew=float(np.mean(((y - y.mean()) / y.std()) ** 3)) if not target.classes and y.min() >= 0 else 0.0,
    )
    return Problem(dataset.table, y, task, make_splits(y, options))


def make_splits(y: np.ndarray, options: Options) -> list[Split]:
    if options.holdout:
        split = make_holdout(y, options.holdout, options.seed)
        if min(map(len, split)) < FEWEST_ON_A_SIDE:
            raise UserError(f"--holdout {options.holdout:g} leaves under {FEWEST_ON_A_SIDE} rows on one side.")
        return [split]
    if (options.folds or 0) > len(y):
        raise UserError(f"--folds {options.folds} is more than the table's {len(y)} rows.")
    return make_folds(y, options.folds or FOLDS, options.seed)


def _baseline(bench: Bench) -> float:
    """Scoring a constant guess also shows whether the metric works at all."""
    try:
        return bench.executor.submit(_constant_score, bench.shared_problem, timeout=METRIC_SECONDS).result()
    except JobError as error:
        raise UserError(f"The metric {bench.problem.task.metric.name!r} does not work. {error}") from None


def _constant_score(problem: Problem) -> float:
    return tuned_score(problem.task.metric, problem.scored_y, constant_guess(problem.task, problem.scored_y))
