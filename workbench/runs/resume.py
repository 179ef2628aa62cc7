"""Where a search starts: afresh, or from an earlier one, with its options and plugins, if the problem is the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.api.errors import UserError
from workbench.data.cells import TEXT, is_shorthand
from workbench.data.files.dialect import Source
from workbench.data.posing.as_before import former_booleans, former_missing
from workbench.data.posing.ties import Tie
from workbench.fitting.context import number_of
from workbench.fitting.member import Outcome
from workbench.grow.budget import Budget
from workbench.grow.state import PoolState
from workbench.host.sources import DISTRIBUTION, File
from workbench.options.checks import flag
from workbench.options.search import SPLITTERS, Options
from workbench.report.page import load_in_background
from workbench.runs.reopen import as_before, inherited_options, pool_state_of, stored_outcomes
from workbench.steps.active_run import ActiveRun, fingerprints
from workbench.steps.columns import with_selection
from workbench.steps.inputs import Inputs, load_plugins
from workbench.steps.problem import Setup, pose_problem
from workbench.steps.session import Session
from workbench.steps.stored_rows import require_some
from workbench.steps.validation import folds_starve
from workbench.store.events import read_events
from workbench.store.folder import PROBLEM, latest_folder, stem_of
from workbench.store.pool import Pool
from workbench.workers.discovery import Discovery
from workbench.workers.executor import Executor

SHORTEST_REST = 10.0  # seconds
FIXED = ("cost", "quantiles", "monotone", "max_columns", "keep")  # what members were fitted or scored for
CHANGES = {
    "data": "The data has changed, or so have --target, --drop or --type. For new rows, use `workbench refit`.",
    "asides": "The groups, times or weights have changed.",
    "splits": "The splits have changed. Leave out --folds, --holdout, --gap and --seed to keep them.",
}


@dataclass(frozen=True)
class Start:
    options: Options
    discovery: Discovery
    seconds: float | None
    trials: int | None
    resumed: Pool | None = None
    outcomes: Sequence[Outcome] = ()

    @property
    def ties(self) -> list[Tie] | None:
        return self.resumed.ties() if self.resumed else None


def resumed_or_fresh(source: Source, given: Mapping[str, Any], executor: Executor) -> Start:
    """A search that was killed before it saved anything simply starts again."""
    folder = given.get("resume") and (Path(given["out"]) if given.get("out") else latest_folder(stem_of(source)))
    if folder and (command := _command_of(folder)) != "search":
        raise UserError(f"Only a search can be resumed, and {folder} comes from `workbench {command}`.")
    if not folder or not (folder / PROBLEM).exists():
        options, discovery = load_plugins(Options.of(given), executor)
        return Start(options, discovery, options.time, options.trials)
    pool = Pool(folder)
    options, discovery = load_plugins(inherited_options(pool, {**given, "out": folder}), executor, pool.plugins())
    _check_plugins(pool, discovery)
    if options.learners and not given.get("learners"):  # a stored --learners must not shut out a new plugin
        options = replace(options, learners=[*options.learners, *_new_learners(pool, discovery)])
    budget = None if given.get("time") or given.get("trials") else _budget_left(pool)
    options = replace(options, types={**_former_categories(pool), **options.types})
    if pool.details["format"] < 4:  # no code was read as a blank, and `none` was one
        dataset = pool.dataset()
        missing = list(dict.fromkeys([*options.missing, *former_missing(dataset)]))
        options = replace(options, missing=missing, types={**former_booleans(dataset), **options.types})
    return Start(options, discovery, *budget or (options.time, options.trials), pool, stored_outcomes(pool))


def pose_again(inputs: Inputs, start: Start, given: Mapping[str, Any]) -> Setup:
    """The stored splits stand unless an option changes them, since a later release may draw them otherwise."""
    assert start.resumed
    pool, options = start.resumed, inputs.options
    splits, stored = pool.splits(), pool.details["options"]
    is_same = all(getattr(options, name) == stored.get(name) for name in (*SPLITTERS, "seed", "gap"))
    is_same &= not options.fold_column and max(side.max() for split in splits for side in split) < len(inputs.dataset.y)
    used = dict.fromkeys(number_of(one["name"]) for one in read_events(pool.run) if one["event"] == "member")
    members = (one.member for one in start.outcomes if one.member)
    earlier = used | {number_of(one.name): one.recipe if one.predictions.size else None for one in members}
    if (selection := pool.selection()) and set(selection.columns) <= set(inputs.dataset.table):
        inputs = replace(inputs, dataset=with_selection(inputs.dataset, selection, options.slice_by))
    _check_problem(pool, setup := pose_problem(as_before(inputs, given), splits if is_same else (), earlier))
    return setup


def open_search(session: Session, setup: Setup, start: Start, stem: str) -> tuple[ActiveRun, PoolState]:
    """The run, and the pool that it starts with."""
    options, problem = start.options, setup.context.problem
    require_some([learner.name for learner in setup.context.selected.learners], setup.context.catalogue, setup.options)
    budget = Budget.plan(session.runtime.started, start.seconds, start.trials, problem)
    run = ActiveRun(session, setup, stem, budget)
    outcomes, announced = start.outcomes, run.announced("member")
    for outcome in outcomes:
        if outcome.name not in announced:  # it was killed between saving and saying so
            run.announce(outcome)
    pool = pool_state_of(setup, outcomes)
    plan = {"planned": budget.trials, "budget": budget.seconds, "stops_when_flat": budget.stops_when_flat}
    run.start("search", stem, earlier=len(outcomes), **plan)
    for message in start.resumed.damage_warnings() if start.resumed else []:
        run.warn(message)
    if options.resume and not start.resumed:
        run.warn(f"There was nothing to resume in {options.out or 'runs/'}, so this is a new search.")
    if not start.resumed and folds_starve(options, problem.task, setup.dataset):
        run.warn("--folds leaves time for few members on a table of this size. Leave it out, or raise --time.")
    load_in_background()
    return run, pool


def _command_of(folder: Path) -> str:
    if (folder / PROBLEM).exists():
        return Pool(folder).details["command"]
    return next((one["command"] for one in read_events(folder) if one["event"] == "started"), "search")


def _former_categories(pool: Pool) -> dict[str, str]:
    """Format 1 took cells such as 19M for categories, and its members know them so."""
    columns = pool.details["schema"]["columns"] if pool.details["format"] == 1 else []
    levels = {one["name"]: pd.Series(one["levels"], dtype=TEXT) for one in columns if one["kind"] == "category"}
    return {name: "category" for name, cells in levels.items() if is_shorthand(cells).any()}


def _check_plugins(pool: Pool, discovery: Discovery) -> None:
    stored = pool.plugins()
    files = [File.read(one.origin) for one in stored if isinstance(one, File) and Path(one.origin).is_file()]
    for now in [*(one for one in discovery.given if one not in stored), *files]:
        if any(now.name == then.name and now.version != then.version for then in stored):
            raise _refusal(pool, f"The plugin {now.name} was edited, so its members no longer match it.")


def _new_learners(pool: Pool, discovery: Discovery) -> list[str]:
    known = pool.details["plugins"]
    return [
        entry.record.name
        for entry in discovery.strict_catalogue().entries.values()
        if entry.kind == "learner" and entry.source.origin not in known and entry.source.version not in known.values()
    ]


def _budget_left(pool: Pool) -> tuple[float | None, int | None] | None:
    """The seconds and trials that an interrupted search had left, or None for one that ended."""
    events = read_events(pool.run)
    events = events[max((index for index, one in enumerate(events) if one["event"] == "started"), default=0) :]
    if {one["event"] for one in events} & {"finished", "hurried"} == {"finished"}:
        return None
    seconds, trials = pool.details["budget"], pool.details["planned"]
    done = sum(one["event"] == "member" and one["status"] != "dropped" for one in events)
    spent = events[-1]["seconds"] if events else 0
    return seconds and max(round(seconds - spent), SHORTEST_REST), trials and max(trials - done, 0)


def _check_problem(pool: Pool, setup: Setup) -> None:
    details, now = pool.details, fingerprints(setup)
    if (metric := setup.context.problem.task.metric.name) != details["metric"]:
        raise _refusal(pool, f"Its metric is {details['metric']}. For {metric}, use `workbench blend --metric`.")
    for name in FIXED:
        if (getattr(setup.options, name) or None) != (details["options"].get(name) or None):
            remedy = " For other costs, use `workbench blend --cost`." * (name == "cost")
            raise _refusal(pool, f"{flag(name)} has changed. Leave it out, to keep it as it was.{remedy}")
    if setup.options.random_folds and any(tie.is_honoured for tie in pool.ties()):
        raise _refusal(pool, "Its splits are not random. For --random-folds, start a new search.")
    for part, change in CHANGES.items():
        if now.get(part) != details["fingerprints"].get(part):
            raise _refusal(pool, change)
    if setup.dataset.target.classes != details["target"]["classes"]:
        raise _refusal(pool, CHANGES["data"])
    if setup.options.gap != details["options"].get("gap"):
        raise _refusal(pool, CHANGES["splits"])
    for member in pool.members():
        if entry := setup.context.catalogue.entries.get(("learner", member["learner"])):
            origin, version = entry.source.origin, entry.source.version
            if origin != DISTRIBUTION and (then := details["plugins"].get(origin, version)) != version:
                raise _refusal(pool, f"Its members come from {origin} {then}, and {version} is installed.")


def _refusal(pool: Pool, cause: str) -> UserError:
    return UserError(f"Cannot resume {pool.run}. {cause}")
