"""Where a search starts: afresh, or from an earlier one, with its options and plugins, if the problem is the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench import migrations
from workbench.api import shell
from workbench.api.errors import UserError
from workbench.data.files.dialect import Source, as_argument
from workbench.data.posing.preparation import Preparation
from workbench.fitting.context import number_of
from workbench.fitting.member import Outcome
from workbench.grow.budget import Budget
from workbench.grow.state import PoolState
from workbench.host.sources import DISTRIBUTION, File
from workbench.options.checks import flag
from workbench.options.declaration import Lifetime
from workbench.options.search import Options
from workbench.report.page import load_in_background
from workbench.runs.inheriting import as_before, inherit
from workbench.runs.reopen import identity_of, pool_state_of, stored_outcomes
from workbench.steps.active_run import ActiveRun
from workbench.steps.inputs import Inputs, load_plugins
from workbench.steps.problem import Setup, pose_problem
from workbench.steps.session import Session
from workbench.steps.stored_rows import require_some
from workbench.steps.validation import folds_starve
from workbench.store.events import read_events
from workbench.store.folder import PROBLEM, how_to_finish, latest_folder, stem_of
from workbench.store.pool import Pool
from workbench.store.record import Plan
from workbench.workers.discovery import Discovery
from workbench.workers.executor import Executor

SHORTEST_REST = 10.0  # seconds
FIXED = ("cost", "decide", "max_columns", "keep", "gap")  # they may leave the problem's identity as it was
KEEP_IT = "has changed. Leave it out, to keep it as it was."
CHANGES = {  # by aspect
    "rows": "The data has changed, or so have --target, --drop or --type. For new rows, use `workbench refit`.",
    "metadata": "The groups, times or weights have changed.",
    "splits": "The splits have changed. Leave out --folds, --holdout, --gap and --seed to keep them.",
    "constraints": f"--monotone {KEEP_IT}",
    "quantiles": f"--quantiles {KEEP_IT}",
}


@dataclass(frozen=True)
class Start:
    data: str  # as a command names it
    options: Options
    discovery: Discovery
    seconds: float | None
    trials: int | None
    resumed: Pool | None = None
    outcomes: Sequence[Outcome] = ()
    is_continued: bool = False  # whether its budget is what an interrupted search had left

    @property
    def preparation(self) -> Preparation | None:
        return self.resumed.record.preparation if self.resumed else None


def resumed_or_fresh(source: Source, given: Mapping[str, Any], executor: Executor) -> Start:
    """A search that was killed before it saved anything simply starts again."""
    data = as_argument(source)
    folder = _folder_to_resume(source, given)
    if folder is None or not (folder / PROBLEM).exists():
        options, discovery = load_plugins(Options.of(given), executor)
        return Start(data, options, discovery, options.time, options.trials)
    pool = Pool(folder)
    shared = Lifetime.FILE, Lifetime.SEARCH, Lifetime.MODEL, Lifetime.NEW_ROWS
    options, discovery = inherit([pool], {**given, "out": folder}, executor, *shared)
    _check_plugins(pool, discovery)
    if options.learners and not given.get("learners"):  # a stored --learners must not shut out a new plugin
        options = replace(options, learners=[*options.learners, *_new_learners(pool, discovery)])
    left = None if given.get("time") or given.get("trials") else _budget_left(pool)
    seconds, trials = left or (options.time, options.trials)
    options = _reading_as_then(options, pool)
    return Start(data, options, discovery, seconds, trials, pool, stored_outcomes(pool), bool(left))


def pose_again(inputs: Inputs, start: Start, given: Mapping[str, Any]) -> Setup:
    assert start.resumed
    pool = start.resumed
    inputs = as_before(inputs, given)
    if keeps_splits(inputs.options, len(inputs.dataset.y), pool):
        inputs = replace(inputs, plan=pool.record.plan, splits=pool.splits())
    used = dict.fromkeys(number_of(one["name"]) for one in read_events(pool.run) if one["event"] == "member")
    members = (one.member for one in start.outcomes if one.member)
    earlier = used | {number_of(one.name): one.recipe if one.predictions.size else None for one in members}
    setup = pose_problem(inputs, earlier)
    check_problem(pool, setup)
    return setup


def open_search(session: Session, setup: Setup, start: Start, stem: str) -> tuple[ActiveRun, PoolState]:
    """The run, and the pool that it starts with."""
    options, problem = start.options, setup.context.problem
    require_some([learner.name for learner in setup.context.selected.learners], setup.context.catalogue, setup.options)
    trials = start.trials
    if trials and problem.series and not start.resumed:  # the forecasters' members take no training
        trials += len(problem.series.forecasters)
    budget = Budget.plan(session.runtime.started, start.seconds, trials, problem)
    run = ActiveRun(session, setup, stem, budget)
    outcomes = start.outcomes
    announced = run.announced("member")
    for outcome in outcomes:
        if outcome.name not in announced:  # it was killed between saving and saying so
            run.announce(outcome)
    pool = pool_state_of(setup, outcomes)
    again = shell.join(["workbench", "search", start.data])
    run.start("search", stem, again=again, earlier=len(outcomes), stops_when_flat=budget.stops_when_flat)
    for message in start.resumed.damage_warnings() if start.resumed else []:
        run.warn(message)
    if options.resume and not start.resumed:
        run.warn(f"There was nothing to resume in {options.out or 'runs/'}, so this is a new search.")
    if not start.resumed and folds_starve(options, problem.task):
        run.warn("--folds leaves time for few members on a table of this size. Leave it out, or raise --time.")
    load_in_background()
    return run, pool


def _folder_to_resume(source: Source, given: Mapping[str, Any]) -> Path | None:
    if not given.get("resume"):
        return None
    folder = Path(given["out"]) if given.get("out") else latest_folder(stem_of(source))
    command = _command_of(folder) if folder else "search"
    if folder and command != "search":
        cause = f"Only a search can be resumed, and {folder} comes from `workbench {command}`."
        raise UserError(f"{cause} {how_to_finish(folder)}")
    return folder


def _command_of(folder: Path) -> str:
    if (folder / PROBLEM).exists():
        return Pool(folder).record.command
    return next((one["command"] for one in read_events(folder) if one["event"] == "started"), "search")


def _reading_as_then(options: Options, pool: Pool) -> Options:
    """An earlier release may have read the file otherwise, and the members know it so."""
    if pool.record.format == migrations.FORMAT:
        return options
    dataset = pool.dataset()
    types = migrations.former_types(pool.record.format, dataset)
    markers = migrations.former_markers(pool.record.format, dataset)
    return replace(options, types={**types, **options.types}, missing=list(dict.fromkeys([*options.missing, *markers])))


def keeps_splits(options: Options, rows: int, pool: Pool) -> bool:
    """The stored splits stand unless an option changes them, since a later release may draw them otherwise."""
    record = pool.record
    if options.fold_column or record.options.get("fold_column") or options.seed != record.options["seed"]:
        return False
    last_row = max(side.max() for split in pool.splits() for side in split)
    return Plan(options.folds, options.holdout) in (Plan(), replace(record.plan, fits=0)) and last_row < rows


def _check_plugins(pool: Pool, discovery: Discovery) -> None:
    stored = pool.plugins()
    files = [File.read(one.origin) for one in stored if isinstance(one, File) and Path(one.origin).is_file()]
    for now in [*(one for one in discovery.given if one not in stored), *files]:
        if any(now.name == then.name and now.version != then.version for then in stored):
            raise refusal(pool, f"The plugin {now.name} was edited, so its members no longer match it.")


def _new_learners(pool: Pool, discovery: Discovery) -> list[str]:
    known = pool.record.plugins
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
    seconds, trials = pool.record.budget, pool.record.planned
    done = sum(one["event"] == "member" and one["status"] != "dropped" for one in events)
    spent = events[-1]["seconds"] if events else 0
    return seconds and max(round(seconds - spent), SHORTEST_REST), trials and max(trials - done, 0)


def check_problem(pool: Pool, setup: Setup) -> None:
    record, options = pool.record, setup.options
    metric = setup.context.problem.task.metric.name
    if metric != record.metric:
        command = f"workbench blend {shell.quote(str(pool.run))} --metric {shell.quote(metric)}"
        raise refusal(pool, f"Its metric is {record.metric}. For {metric}, use `{command}`.")
    for name in FIXED:
        if (getattr(options, name) or None) != (record.options.get(name) or None):
            remedy = f" To change it, give {flag(name)} to `workbench blend`." if name in ("cost", "decide") else ""
            raise refusal(pool, CHANGES["splits"] if name == "gap" else f"{flag(name)} {KEEP_IT}{remedy}")
    if options.random_folds and record.preparation.honoured:
        raise refusal(pool, "Its splits are not random. For --random-folds, start a new search.")
    if difference := setup.identity.difference_from(identity_of(pool, pool.dataset())):
        raise refusal(pool, CHANGES[difference.aspect])
    for member in pool.members():
        if entry := setup.context.catalogue.entries.get(("learner", member["learner"])):
            origin, version = entry.source.origin, entry.source.version
            then = record.plugins.get(origin, version)
            if origin != DISTRIBUTION and then != version:
                raise refusal(pool, f"Its members come from {origin} {then}, and {version} is installed.")


def refusal(pool: Pool, cause: str) -> UserError:
    return UserError(f"Cannot resume {pool.run}. {cause}")
