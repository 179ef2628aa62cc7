"""The same model on new rows: its members and settings, with all that is learnt from data learnt again."""

import math
import shlex
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.api.errors import SearchError, UserError, listed
from workbench.compose.study import Objective, Study
from workbench.data.dataset import FEWEST_ROWS, Dataset
from workbench.data.dialect import Dialect, Sheet
from workbench.data.drift import drifted
from workbench.data.reading import read_sheet
from workbench.fitting.member import Member, Order, Outcome
from workbench.fitting.training import fit_member
from workbench.grow.budget import Budget
from workbench.grow.standing import Standing
from workbench.model.model import Model
from workbench.model.scoring import Rule, score
from workbench.store.folder import stem_of
from workbench.store.pool import Pool
from workbench.workers.executor import Executor, JobError
from workbench.workflows.choosing import Choice, causes
from workbench.workflows.discovery import Discovery
from workbench.workflows.ensemble import Ensemble, composed_again
from workbench.workflows.errands import Errands, read_beside
from workbench.workflows.evaluate import is_among
from workbench.workflows.finish import Finisher
from workbench.workflows.journal import Journal
from workbench.workflows.options import FILES, Options
from workbench.workflows.reopen import source_of, stored_options
from workbench.workflows.run import Run, open_run_model
from workbench.workflows.session import Session, Watcher
from workbench.workflows.setup import METRIC_SECONDS, Setup, pose, read_data

NOT_INHERITED = (*FILES, "submit", "time", "trials", "members", "tracking", "sheet", "header", "separator", "decimal")


def refit(
    folder: Path,
    source: Path,
    given: Mapping[str, Any],
    executor: Executor,
    started: float,
    watch: Watcher = nullcontext,
) -> Run:
    pool = Pool(folder)
    options = Options.of(stored_options(pool, given, NOT_INHERITED))
    with Session(options, started, watch) as session:
        discovery, old, summary = Discovery(executor, pool.plugins()), open_run_model(folder), Run(folder).summary
        if old.graph.outside:
            raise UserError(f"{listed(old.graph.outside)} was made elsewhere, so this model cannot be refitted here.")
        sheet = read_sheet(source, options.part(Dialect))
        as_the_old_reads = old.reader(sheet).read(sheet)
        options = _as_before(options, old, sheet)
        setup = pose(read_data(_in_order(sheet, old, options), options, discovery), options, discovery, executor)
        errands = Errands.plan(setup, read_beside(options.test, options), read_beside(options.like, options))
        stored = {saved["name"]: Member.from_details(saved, np.empty(0)) for saved in pool.members()}
        growth = len(setup.bench.problem.splits[0].train) / len(pool.splits()[0].train)
        members = [_grown(stored[one["name"]], growth) for one in summary["members"]]

        journal = session.open(setup, stem_of(source))
        journal.open(command="refit", data=stem_of(source), planned=len(members), sources=[source_of(pool)])
        errands.announce(journal)
        journal.phase("refitting")
        budget = Budget.plan(started, None, len(members), setup.bench.problem, session.hurry)
        standing = _train(setup, budget, journal, members)
        ensemble = composed_again(setup, standing.members, summary)
        study = Study(Objective(options.diversity, min(one.loss for one in ensemble.members)), ensemble.compositions)

        extras: dict[str, Any] = {"command": shlex.join(["workbench", "refit", str(folder), str(source)])}
        with journal.sparing("The old model could not be compared with the new one."):
            table = as_the_old_reads.take(setup.dataset.asides["row"] - 1).reset_index(drop=True)
            extras["refit"] = {"source": str(folder.absolute())} | _comparison(
                setup, ensemble, old, pool.dataset(), table
            )
        Finisher(session, setup, budget, journal).finish(Choice(standing, study, ensemble), errands, **extras)
    return Run(journal.pool.run)


def _as_before(options: Options, old: Model, sheet: Sheet) -> Options:
    """Options that leave nothing to be guessed anew."""
    target, types = old.target, {column.name: column.kind for column in old.schema.columns}
    layouts = "".join(column.layout[:2] for column in old.schema.columns if column.kind == "date")
    dates = options.dates or ("day-first" if "%d" in layouts else "month-first" if "%m" in layouts else None)
    used = {target.name, *types, options.group_by, options.order_by, options.sample_weight, options.fold_column}
    return replace(
        options,
        target=target.name,
        task=target.kind,
        positive=target.classes[-1] if target.kind == "binary" else None,
        types=types | {name: kind for name, kind in options.types.items() if name in used},
        dates=dates,
        drop=[name for name in sheet.cells if name not in used or name in options.drop],
    )


def _in_order(sheet: Sheet, old: Model, options: Options) -> Sheet:
    """The features in the order that they had, on which some learners depend."""
    features = [column.name for column in old.schema.columns]
    dialect = replace(sheet.dialect, dates=options.dates)
    return replace(sheet, cells=sheet.cells[list(dict.fromkeys([*features, *sheet.cells]))], dialect=dialect)


def _grown(member: Member, growth: float) -> Member:
    """One that trained on a sample gets the same share of a larger table."""
    rows = member.recipe.rows and round(member.recipe.rows * max(growth, 1))
    return replace(member, recipe=replace(member.recipe, rows=rows))


def _train(setup: Setup, budget: Budget, journal: Journal, members: list[Member]) -> Standing:
    bench, jobs, outcomes = setup.bench, {}, []
    for member in sorted(members, key=lambda member: -member.fit_seconds):
        recipe, cap = member.recipe, budget.hung_after + 30 * member.fit_seconds
        (learner,) = setup.catalogue.choose("learner", [recipe.learner], bench.problem.task.kind)
        views, rows = bench.lineup.views_of(learner), recipe.rows
        order = Order(
            member.name, learner, views, 0, recipe.seed, [], math.inf, cap, None, recipe.settings, recipe.columns, rows
        )
        jobs[member.name] = recipe.learner, bench.executor.submit(fit_member, bench.shared_problem, order, timeout=cap)
    for name, (learner_name, job) in jobs.items():
        try:
            outcome, parts = job.result()
        except JobError as error:
            outcome, parts = Outcome(name, learner_name, "lost", 0.0, reason=str(error)), []
        journal.on_outcome(outcome, parts)
        outcomes.append(outcome)
        if not outcome.member:
            journal.warn(f"{name} could not be refitted, so the new model lacks it. {outcome.reason}")
    if not (standing := Standing.of(bench.problem, outcomes)).members:
        raise SearchError(f"No member could be refitted.{causes(standing.failures())}")
    return standing


def _comparison(setup: Setup, ensemble: Ensemble, old: Model, before: Dataset, table: pd.DataFrame) -> dict[str, Any]:
    """Both models on the scored rows that the old one was not trained on, and how the new rows differ."""
    problem, now = setup.bench.problem, setup.dataset
    is_new = (
        ~is_among(table, before.table) if len(before.table.drop_duplicates()) > len(before.y) / 2 else table.index >= 0
    )
    places = np.flatnonzero(is_new[problem.scored])
    if len(places) < FEWEST_ROWS:
        return {"old_score": None, "new_score": None, "rows": len(places), "drift": []}
    outputs, rule = old.outputs(table.take(problem.scored[places])), old.rule
    if now.target.classes != old.target.classes:
        frame = pd.DataFrame(outputs, columns=list(map(str, old.target.classes)))
        outputs, rule = (
            frame.reindex(columns=list(map(str, now.target.classes)), fill_value=0).to_numpy() + 1e-9,
            Rule(),
        )

    def scored(predictions: np.ndarray, rule: Rule) -> float:
        return setup.bench.executor.submit(
            score, problem.truth[places], predictions, rule, timeout=METRIC_SECONDS
        ).result()

    return {
        "old_score": scored(outputs, rule),
        "new_score": scored(ensemble.blend.predictions[places], ensemble.blend.rule),
        "rows": len(places),
        "drift": drifted(_with_target(before), _with_target(now)[is_new]),
    }


def _with_target(dataset: Dataset) -> pd.DataFrame:
    classes = list(map(str, dataset.target.classes))
    values = pd.Categorical.from_codes(dataset.y, classes) if classes else dataset.y
    return dataset.table.assign(**{dataset.target.name: values})
