"""Running the plugin contract on small data."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from workbench.api.errors import UserError, unknown_name
from workbench.api.records import CLUSTERING, KINDS, Combiner, Learner, Metric, Task
from workbench.checks.cases import CASES, Case
from workbench.checks.contract import check_in_a_new_process, check_in_one_process
from workbench.checks.samples import sample_problem
from workbench.data.files.dialect import Source
from workbench.data.posing.dataset import read_dataset
from workbench.data.posing.problem import Problem
from workbench.data.posing.roles import Roles
from workbench.data.posing.splits import make_folds
from workbench.host.catalogue import Catalogue, Entry, suits
from workbench.host.given import as_source
from workbench.host.sources import File
from workbench.workers.discovery import Discovery
from workbench.workers.executor import WorkerLost
from workbench.workers.local import LocalExecutor
from workbench.workers.start import start_workers

CHECK_SECONDS = 120.0
MOST_ROWS = 400


@dataclass(frozen=True)
class CheckResult:
    name: str
    kind: str
    task: str
    failure: str  # empty if it passed


def check_learner(
    learner: Learner, *, plugins: Sequence[Any] = (), data: Source | None = None, target: str | None = None
) -> None:
    """Raise AssertionError, saying what to change, unless the learner keeps the contract on each of its tasks.

    `plugins` may add a view that it needs. One that reads columns by name needs `data`, a table that has them.
    """
    _assert_passes(Learner, learner, plugins, data, target)


def check_combiner(
    combiner: Combiner, *, plugins: Sequence[Any] = (), data: Source | None = None, target: str | None = None
) -> None:
    """As `check_learner`, for a combiner."""
    _assert_passes(Combiner, combiner, plugins, data, target)


def check_metric(metric: Metric) -> None:
    """As `check_learner`, for a metric."""
    _assert_passes(Metric, metric, (), None, None)


def check_plugins(
    name_or_file: str | None, plugins: Sequence[Any], data: Source | None = None, target: str | None = None
) -> list[CheckResult]:
    """Check what has this name, or comes from this file or package. With no name, check all that is loaded."""
    is_file = name_or_file is not None and (name_or_file.endswith(".py") or Path(name_or_file).is_file())
    own = [File.read(str(name_or_file))] if is_file else []
    with start_workers(None) as executor:
        catalogue = Discovery(executor, [*map(as_source, plugins), *own]).strict_catalogue()
        entries = [
            entry
            for entry in catalogue.entries.values()
            if name_or_file in (None, entry.record.name, entry.source.name, entry.source.origin) or entry.source in own
        ]
        if not entries:
            raise catalogue.not_found("plugin", str(name_or_file), [name for _, name in catalogue.entries])
        return check_entries(executor, catalogue, entries, data, target)


def check_entries(
    executor: LocalExecutor,
    catalogue: Catalogue,
    entries: Sequence[Entry],
    data: Source | None = None,
    target: str | None = None,
) -> list[CheckResult]:
    usual = catalogue.of_kind("metric")
    metrics = {kind: usual["rmse" if kind == "regression" else "accuracy"] for kind in KINDS}
    problems = [sample_problem(*pair) for pair in metrics.items()] if data is None else [_own(data, target, metrics)]
    cases = [
        (entry, _case(catalogue, entry, problem))
        for entry in entries
        for problem in problems
        if suits(entry.record, problem.task.kind) or (entry.kind == "clusterer" and problem is problems[0])
    ]
    if not cases:
        raise UserError(f"{entries[0].record.name!r} declares no task that this data poses.")
    jobs: list[Future[Any]] = [executor.submit(check_in_one_process, one, timeout=CHECK_SECONDS) for _, one in cases]
    passed = [index for index, job in enumerate(jobs) if not job.exception()]
    executor.renew()
    for index in passed:
        arguments = cases[index][1], jobs[index].result()
        jobs[index] = executor.submit(check_in_a_new_process, *arguments, timeout=CHECK_SECONDS)
    results = []
    for (entry, case), job in zip(cases, jobs, strict=True):
        task = CLUSTERING if entry.kind == "clusterer" else case.problem.task.kind
        results.append(CheckResult(entry.record.name, entry.kind, task, _failure(job)))
    return results


def _assert_passes(kind: type, record: Any, plugins: Sequence[Any], data: Source | None, target: str | None) -> None:
    if not isinstance(record, kind):
        raise UserError(f"Expected a workbench.{kind.__name__}, not {record!r}.")
    with start_workers(None) as executor:
        catalogue = Discovery(executor, [as_source(plugin) for plugin in plugins]).strict_catalogue()
        entry = Entry(kind.__name__.lower(), record, as_source(record))
        results = check_entries(executor, catalogue, [entry], data, target)
    if failures := [f"\n  {one.task}: {one.failure}" for one in results if one.failure]:
        raise AssertionError(f"The {entry.kind} {entry.record.name!r} breaks the contract.{''.join(failures)}")


def _case(catalogue: Catalogue, entry: Entry, problem: Problem) -> Case:
    record, known = entry.record, catalogue.of_kind("view")
    views = record.views if isinstance(record, Learner) else [record.view] if isinstance(record, Combiner) else []
    for view in views:
        if view not in known:
            raise UserError(f"The {entry.kind} {record.name!r} cannot be used. {unknown_name('view', view, known)}")
    plugins = [entry.source, *(catalogue.source_of("view", view) for view in views)]
    return CASES[entry.kind](record, problem, {view: known[view] for view in views}, plugins)


def _own(data: Source, target: str | None, metrics: dict[str, Metric]) -> Problem:
    """The problem that a sample of the user's table poses."""
    dataset = read_dataset(data, Roles(target=target))
    rows = np.random.default_rng(0).permutation(len(dataset.y))[:MOST_ROWS]
    kind, table, y = dataset.target.kind, dataset.table.take(rows).reset_index(drop=True), dataset.y[rows]
    sizes = {"n_rows": len(y), "n_columns": table.shape[1], "n_classes": len(dataset.target.classes)}
    return Problem(table, y, Task(kind=kind, metric=metrics[kind], seed=0, **sizes), make_folds(y, 4, 0))


def _failure(job: Future[Any]) -> str:
    error = job.exception()
    if isinstance(error, WorkerLost):
        return f"{error} Fit it on a small table outside workbench to see why."
    return str(error or "")
