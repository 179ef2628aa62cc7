"""The main job: table -> problem -> pool -> compositions -> blend -> model -> report."""

import os
import time as clock
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from workbench.data.reading import Source
from workbench.grow.budget import Budget
from workbench.grow.grower import Grower
from workbench.model.folder import save_model
from workbench.report.page import load_in_background, write_report
from workbench.store.files import committing, write_json
from workbench.store.folder import COMPOSITIONS, MODEL, SUMMARY, stem_of
from workbench.workers.executor import Executor
from workbench.workflows.config import with_config
from workbench.workflows.finish import Finisher
from workbench.workflows.options import Options
from workbench.workflows.run import Run
from workbench.workflows.session import Watcher, open_session
from workbench.workflows.summary import summarise
from workbench.workflows.workers import start_workers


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
) -> Run:
    """Search for the best ensemble for a data frame or a CSV file, and return the finished run.

    The options are the flags of `workbench search`. Beside names, `learners` takes `Learner` records
    and scikit-learn estimators, `combiners` takes `Combiner` records, and `metric` takes a `Metric`.
    `plugins` takes any of those, plugin objects and paths, and adds them to what is installed.
    """
    given = {name: value for name, value in locals().items() if name not in ("data", "config")}
    started, options = clock.monotonic(), Options.of(with_config(given, config))
    with start_workers(options.jobs) as executor:
        return run_search(data, options, executor, started)


def run_search(
    source: Source, options: Options, executor: Executor, started: float, watch: Watcher = nullcontext
) -> Run:
    """`started` is when the budget began, and `watch` may show the progress that is logged in the folder."""
    with open_session(source, options, executor, started, watch) as session:
        setup, journal, folder = session.setup, session.journal, session.folder
        budget = Budget.plan(started, options.time, options.trials, setup.bench.problem)
        journal.open(
            command="search",
            planned=options.trials,
            data=stem_of(source),
            budget=budget.seconds,
            stops_when_flat=budget.stops_when_flat,
        )
        load_in_background()

        journal.phase("growing")
        standing = Grower(setup.bench, budget, journal.on_outcome, journal.on_standing).grow()

        journal.phase("composing")
        finisher = Finisher(setup, budget, journal, standing)
        study = finisher.compose()
        write_json(folder / COMPOSITIONS, [study.details(one) for one in study.compositions])
        for composition in study.winners():
            journal.events.emit("composition", **study.details(composition))

        journal.phase("blending")
        ensemble = finisher.blend(study)
        with committing(folder / MODEL) as draft:
            save_model(finisher.assemble(ensemble), draft)
        journal.events.emit("model", weights=ensemble.weights, blend=ensemble.blend.weights)

        journal.phase("explaining")
        expectation, importances = finisher.assess(ensemble, study)
        address = session.tracker.address(journal.warn)
        summary = summarise(finisher, study, ensemble, expectation, importances) | {"mlflow": address}
        write_json(folder / SUMMARY, summary)
        write_report(folder)
    return Run(folder)
