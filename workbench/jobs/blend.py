"""Composing again without training: stored members, and predictions made elsewhere -> blend -> model -> report."""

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
from workbench.options.checks import several
from workbench.options.search import LIMITS
from workbench.runs.flattery import inherited_flattery
from workbench.runs.front import named_composition
from workbench.runs.merging import copy_members, merged_dataset, merged_pool, with_most_folds
from workbench.runs.reopen import as_before, flags_given, inherited_options, source_of, warn_of_news, with_tracking
from workbench.runs.run import Location, Run, folder_of
from workbench.steps.active_run import ActiveRun
from workbench.steps.composing import blend_as_before, choose_blend, compose
from workbench.steps.inputs import inputs_of, load_plugins
from workbench.steps.problem import pose_problem
from workbench.steps.results import assess_model, write_results
from workbench.steps.saving import save_model
from workbench.steps.session import Session
from workbench.steps.stored_rows import forbidden, refusal, require_some
from workbench.store.pool import Pool
from workbench.workers.start import Runtime, open_runtime

NOT_INHERITED = ("time", "trials", "learners", "members")


def run_blend(
    folders: Sequence[Path],
    add: Added | None,
    given: Mapping[str, Any],
    runtime: Runtime,
    composition: str | None = None,
) -> Run:
    sources, added = [Pool(folder) for folder in folders], added_tables(add, "NAME=OOF.csv,TEST.csv", 2)
    data = sources[0].details["data"]
    named = None if composition is None else named_composition(sources, composition, given, bool(added))
    without = [*NOT_INHERITED, *(["like", "submit"] if given.get("test") is not None else [])]
    without += LIMITS if named else []
    options, finest = inherited_options(sources[0], with_tracking(given, sources), without), with_most_folds(sources)
    options = replace(options, folds=options.folds and finest.details["options"].get("folds"))
    options, discovery = load_plugins(options, runtime.executor, [one for pool in sources for one in pool.plugins()])
    with Session(options, runtime) as session:
        files = FurtherFiles.read(options)
        inputs = as_before(inputs_of(merged_dataset(sources), options, discovery, files), given)
        setup = pose_problem(inputs, finest.splits())
        pool, origins = merged_pool(setup, sources, added, files.test)
        if named and (lacking := [name for name in named["weights"] if name not in pool.members]):
            raise UserError(f"{composition} needs {listed(lacking)}, which is damaged or missing in {folders[0]}.")
        learners = {name: member.recipe.learner for name, member in pool.members.items()}
        require_some(learners.values(), setup.context.catalogue, options)
        needed = [learners[name] for name in named["weights"]] if named else []
        if holders := forbidden(needed, setup.context.catalogue, options):
            raise refusal(holders, options, "Leave out --composition")
        run = ActiveRun(session, setup, f"{data}-blend")
        run.start("blend", data, sources=list(map(source_of, sources)))
        copy_members(pool, origins, sources, run)
        if named:
            is_scored_alike = given.get("metric") is None and given.get("cost") is None
            summary = {"compositions": [{**named, "weight": 1.0}]}
            choice = blend_as_before(pool, summary, run, sources[0] if is_scored_alike else None)
        else:
            choice = choose_blend(compose(pool, run), run)
        model = save_model(choice, run)
        summary = assess_model(model, run, inherited_flattery(setup, choice.ensemble, origins))
        words = [*map(str, folders), *(f"--add={name}={','.join(map(as_argument, added[name]))}" for name in added)]
        words += ["--composition", named["name"]] if named else []
        flags = flags_given(options, given)
        write_results(summary | {"command": f"workbench blend {shell.join(words)} {flags}".strip()}, run)
    return Run(run.folder)


def blend(
    *runs: Location | Sequence[Location],
    add: Added | None = None,
    composition: str | None = None,
    metric: Any = None,
    cost: Any = None,
    learners: Sequence[str] | None = None,
    combiners: Sequence[Any] | None = None,
    plugins: Sequence[Any] | None = None,
    diversity: float | None = None,
    max_members: int | None = None,
    max_predict_ms: float | None = None,
    max_latency_ms: float | None = None,
    stored_rows: str | None = None,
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
    """Make a new run from the members of runs on the same folds, with no training.

    The options are the flags of `workbench blend`, and those that are not given come from the first run.
    `add` maps a name to out-of-fold predictions made elsewhere, or to a tuple of those and the ones for `test`.
    `composition` names one of `run.front` or `run.compositions`, to be the model exactly as it is.
    """
    given = {name: value for name, value in locals().items() if name not in ("runs", "add", "composition")}
    if not (folders := [folder_of(run) for some in runs for run in several("runs", some)]):
        raise UserError("Give at least one run to blend.")
    with open_runtime(given) as runtime:
        return warn_of_news(run_blend(folders, add, given, runtime, composition), folders[0])
