"""The main job: table -> problem -> pool -> compositions -> blend -> model -> report."""

import os
import shlex
import time as clock
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from workbench.data.dialect import Dialect, Source, is_path
from workbench.data.reading import read_sheet, release_memory
from workbench.data.roles import Roles
from workbench.grow.budget import Budget
from workbench.grow.grower import Grower
from workbench.grow.standing import Standing
from workbench.report.page import load_in_background
from workbench.store.folder import stem_of
from workbench.workers.executor import Executor
from workbench.workflows.choosing import choose
from workbench.workflows.config import with_config
from workbench.workflows.discovery import Discovery
from workbench.workflows.errands import Errands, read_beside
from workbench.workflows.finish import Finisher
from workbench.workflows.options import Options
from workbench.workflows.resume import Earlier
from workbench.workflows.run import Run
from workbench.workflows.session import Session, Watcher
from workbench.workflows.setup import Setup, pose, read_data, with_names
from workbench.workflows.submission import target_of
from workbench.workflows.validation import folds_starve
from workbench.workflows.workers import open_executor


def search(
    data: Source,
    target: str | None = None,
    *,
    task: str | None = None,
    metric: Any = None,
    positive: str | int | float | bool | None = None,
    drop: Sequence[str] | None = None,
    time: float | None = None,
    trials: int | None = None,
    out: str | os.PathLike[str] | None = None,
    diversity: float | None = None,
    learners: Sequence[Any] | None = None,
    combiners: Sequence[Any] | None = None,
    plugins: Sequence[Any] | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    folds: int | None = None,
    holdout: float | None = None,
    experiment: str | None = None,
    tracking: bool | None = None,
    subsets: Sequence[Sequence[str]] | None = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    members: Sequence[Mapping[str, Any]] | None = None,
    config: str | os.PathLike[str] | None = None,
    types: Mapping[str, str] | None = None,
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    fold_column: str | None = None,
    group_by: str | None = None,
    order_by: str | None = None,
    gap: str | float | None = None,
    sample_weight: str | None = None,
    resume: bool | None = None,
    test: Source | None = None,
    like: Source | None = None,
    submit: str | None = None,
    evaluate_on: Source | None = None,
    slice_by: str | None = None,
    max_members: int | None = None,
    max_predict_ms: float | None = None,
    scheduler: Any = None,
) -> Run:
    """Search for the best ensemble for a data frame or a file, and return the finished run.

    The options are the flags of `workbench search`. Beside names, `learners` takes `Learner` records
    and scikit-learn estimators, `combiners` takes `Combiner` records, and `metric` takes a `Metric`.
    `plugins` takes any of those, plugin objects and paths, and adds them to what is installed.
    `scheduler` takes an address or a `distributed.Client`.
    """
    given = {name: value for name, value in locals().items() if name not in ("data", "config")}
    started, given = clock.monotonic(), with_config(given, config)
    with open_executor(given) as executor:
        return run_search(data, given, executor, started)


def run_search(
    source: Source,
    given: Mapping[str, Any],
    executor: Executor,
    started: float,
    watch: Watcher = nullcontext,
    *,
    has_report: bool = True,
) -> Run:
    """`started` is when the budget began, and `watch` may show the progress that is logged in the folder."""
    earlier = Earlier.find(source, given) if given.get("resume") else None
    options = earlier.options if earlier else Options.of(given)
    with Session(options, started, watch) as session:
        setup, errands = _prepare(source, options, executor, earlier)
        journal, problem = session.open(setup, stem_of(source), can_hurry=True), setup.bench.problem
        seconds, trials = earlier.budget() if earlier else (options.time, options.trials)
        budget = Budget.plan(started, seconds, trials, problem, session.hurry)
        start, used = earlier.restore(setup, journal) if earlier else (Standing(problem), set())
        plan = {"planned": trials, "budget": budget.seconds, "stops_when_flat": budget.stops_when_flat}
        journal.open(
            has_rows=bool(earlier), command="search", data=stem_of(source), earlier=len(start.outcomes), **plan
        )
        errands.announce(journal)
        if options.resume and not earlier:
            journal.warn(f"There was nothing to resume in {options.out or 'runs/'}, so this is a new search.")
        if not earlier and folds_starve(options, problem.task):
            journal.warn("--folds leaves time for few members on a table of this size. Leave it out, or raise --time.")
        load_in_background()

        journal.phase("growing")
        standing = Grower(setup.bench, budget, journal.on_outcome, journal.on_standing).grow(start, used)
        if budget.hurry.is_set():
            journal.events.emit("hurried")
            cause = executor.trouble or "The search was stopped"
            journal.warn(f"{cause}, so this is the best model so far. --resume goes on from it.")
        elif standing.members and budget.elapsed() > budget.seconds:
            remedy = " or use --holdout" * (len(problem.splits) > 1)
            journal.warn(f"Reading and training alone outlasted the budget. For a better model, raise --time{remedy}.")

        data = shlex.quote(os.fspath(source)) if is_path(source) else "DATA"
        command = f"workbench search {data} {setup.options.as_flags()}"
        Finisher(session, setup, budget, journal, has_report).finish(
            choose(setup, budget, journal, standing), errands, command=command
        )
    return Run(journal.pool.run)


def _prepare(source: Source, options: Options, executor: Executor, earlier: Earlier | None) -> tuple[Setup, Errands]:
    options, plugins = with_names(options)
    if earlier:
        plugins = earlier.plugins(plugins)
        options = replace(options, plugins=[plugin.origin for plugin in plugins])
    discovery = Discovery(executor, plugins, options.time)
    sheet = read_sheet(source, options.part(Dialect))
    test, sample = read_beside(options.test, options), read_beside(options.like, options)
    target = test and not options.target and target_of(sheet, test, sample, options.part(Roles).named_columns())
    dataset = read_data(sheet, replace(options, target=target or options.target), discovery)
    del sheet
    release_memory()
    if test and target:
        options, dataset.reasons["target"] = replace(options, target=target), f"because {test.name} lacks it"
    if earlier:
        options = earlier.with_new_learners(options, discovery.strict_catalogue())
    setup = pose(dataset, options, discovery, executor)
    if earlier:
        earlier.check(setup)
    return setup, Errands.plan(setup, test, sample)
