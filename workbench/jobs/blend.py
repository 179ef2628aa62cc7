"""Composing again without a search: stored members, and predictions made elsewhere -> blend -> model -> report."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.api import shell
from workbench.api.errors import UserError, listed
from workbench.data.files.dialect import Source, as_argument
from workbench.exchange.final_tasks import FurtherFiles
from workbench.exchange.outside import Added, added_tables
from workbench.grow.state import PoolState
from workbench.options.checks import several
from workbench.options.declaration import Lifetime
from workbench.options.keywords import public
from workbench.options.search import LIMITS
from workbench.runs.flattery import inherited_flattery
from workbench.runs.front import named_composition
from workbench.runs.inheriting import as_before, flags_given, inherit, source_of, with_tracking
from workbench.runs.merging import copy_members, merged_dataset, merged_pool, with_most_folds
from workbench.runs.opening import Location, folder_of
from workbench.runs.reopen import stored_inputs, warn_of_news
from workbench.runs.run import Run
from workbench.several.blend import blend_several
from workbench.steps.active_run import ActiveRun
from workbench.steps.composing import blend_as_before, choose_blend, compose
from workbench.steps.problem import Setup, pose_problem
from workbench.steps.results import assess_model, write_results
from workbench.steps.saving import save_model
from workbench.steps.session import Session
from workbench.steps.stored_rows import forbidden, refusal, require_some
from workbench.store.pool import Pool
from workbench.store.record import CompositionRecipe
from workbench.workers.start import Runtime, open_runtime


def run_blend(
    folders: Sequence[Path],
    add: Added | None,
    given: Mapping[str, Any],
    runtime: Runtime,
    composition: str | None = None,
) -> Run:
    sources = [Pool(folder) for folder in folders]
    added = added_tables(add, "NAME=OOF.csv,TEST.csv", 2)
    data = sources[0].record.data
    named = None if composition is None else named_composition(sources, composition, given, bool(added))
    shared = Lifetime.FILE, Lifetime.MODEL, Lifetime.NEW_ROWS
    options, discovery = inherit(sources, with_tracking(given, sources), runtime.executor, *shared)
    if named:  # it stands as it is, whatever limits its run had
        limits: dict[str, Any] = {name: given.get(name) for name in LIMITS}
        options = replace(options, **limits)
    if given.get("test") is not None:  # the old sample is for the old file
        options = replace(options, like=given.get("like"), submit=given.get("submit"))
    with Session(options, runtime) as session:
        if any(source.record.has_several_targets for source in sources):
            if added:
                raise UserError("--add is for runs with one target.")
            command = f"workbench blend {shell.join([*map(str, folders)])} {flags_given(options, given)}".strip()
            return Run(blend_several(folders, options, discovery, session, command))
        files = FurtherFiles.read(options)
        inputs = stored_inputs(with_most_folds(sources), merged_dataset(sources), options, discovery, files)
        setup = pose_problem(as_before(inputs, given))
        pool, origins = merged_pool(setup, sources, added, files.test)
        _check_members(pool, named, setup, folders[0])
        words = [*map(str, folders), *(f"--add={name}={','.join(map(as_argument, added[name]))}" for name in added)]
        words += ["--composition", named.name] if named else []
        command = f"workbench blend {shell.join(words)} {flags_given(options, given)}".strip()
        run = ActiveRun(session, setup, f"{data}-blend")
        run.start("blend", data, [source_of(source) for source in sources], again=command)
        copy_members(pool, origins, sources, run)
        if named:
            is_scored_alike = all(given.get(name) is None for name in ("metric", "cost", "decide"))
            choice = blend_as_before(pool, [named], run, sources[0] if is_scored_alike else None)
        else:
            choice = choose_blend(compose(pool, run), run)
        model = save_model(choice, run, command, inherited_flattery(setup, choice.ensemble, origins))
        write_results(assess_model(model, run), run)
    return Run(run.folder)


def _check_members(pool: PoolState, named: CompositionRecipe | None, setup: Setup, source: Path) -> None:
    """Refuse, before anything is written, if the members that are needed are not there or not allowed."""
    catalogue, options = setup.context.catalogue, setup.options
    learners = {name: member.recipe.learner for name, member in pool.members.items()}
    require_some(learners.values(), catalogue, options)
    if named is None:
        return
    if lacking := [name for name in named.members if name not in learners]:
        raise UserError(f"{named.name} needs {listed(lacking)}, which is damaged or missing in {source}.")
    if holders := forbidden([learners[name] for name in named.members], catalogue, options):
        raise refusal(holders, options, "Leave out --composition")


@public
def blend(
    *runs: Location | Sequence[Location],
    add: Added | None = None,
    composition: str | None = None,
    metric: Any = None,
    cost: Any = None,
    decide: Mapping[str, float] | str | None = None,
    learners: Sequence[str] | None = None,
    combiners: Sequence[Any] | None = None,
    plugins: Sequence[Any] | None = None,
    diversity: float | None = None,
    max_members: int | None = None,
    max_predict_ms: float | None = None,
    max_latency_ms: float | None = None,
    stored_rows: str | None = None,
    related: Any = None,
    test: Source | None = None,
    like: Source | None = None,
    submit: str | None = None,
    evaluate_on: Source | None = None,
    slice_by: str | Sequence[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    experiment: str | None = None,
    tracking: bool | None = None,
) -> Run:
    """Make a new run from the members of runs on the same folds, with no new search.

    Options that are not given come from the first run.

    Parameters
    ----------
    *runs
        Each a `Run`, the path of its folder, or a list of those.
    add
        By name, out-of-fold predictions that were made elsewhere, or a tuple of those and the ones for `test`.
    composition
        The name of one of `run.front` or `run.compositions`, to be the model exactly as it is.
    {options}

    Returns
    -------
    Run
        The new run.

    Examples
    --------
    With `houses` and `run` from the example in `help(workbench)`:

    >>> small = workbench.blend(run, max_members=1)
    >>> len(small.summary["members"])
    1
    """
    given = {name: value for name, value in locals().items() if name not in ("runs", "add", "composition")}
    folders = [folder_of(run) for some in runs for run in several("runs", some)]
    if not folders:
        raise UserError("Give at least one run to blend.")
    with open_runtime(given) as runtime:
        return warn_of_news(run_blend(folders, add, given, runtime, composition), folders[0])
