"""One small student in place of a run's ensemble: teacher -> student -> model -> report."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from workbench.api import shell
from workbench.api.errors import UserError, listed
from workbench.data.files.dialect import Source
from workbench.exchange.final_tasks import FurtherFiles
from workbench.grow.budget import Budget
from workbench.options.search import FILES, LIMITS
from workbench.runs.flattery import flattery_of
from workbench.runs.reopen import (
    as_before,
    ensemble_of,
    flags_given,
    inherited_options,
    source_of,
    warn_of_news,
    with_tracking,
)
from workbench.runs.run import Location, Run, folder_of, open_run_model
from workbench.steps.active_run import ActiveRun
from workbench.steps.composing import choose_blend
from workbench.steps.distilling import teachers_by_split, train_student
from workbench.steps.inputs import inputs_of, load_plugins
from workbench.steps.problem import pose_problem
from workbench.steps.results import assess_model, write_results
from workbench.steps.saving import save_model
from workbench.steps.session import Session
from workbench.store.folder import MODEL
from workbench.store.pool import Pool
from workbench.workers.start import Runtime, open_runtime

OF_THE_ENSEMBLE = ("learners", "combiners", "members", "subsets", *LIMITS)
NOT_INHERITED = (*FILES, *OF_THE_ENSEMBLE, "submit", "time", "trials")


def run_distill(folder: Path, given: Mapping[str, Any], runtime: Runtime) -> Run:
    teacher, old, before = open_run_model(folder), Pool(folder), Run(folder).summary
    if outside := teacher.graph.outside:
        raise UserError(f"{listed(outside)} was made elsewhere, so this model cannot predict for a student's rows.")
    options = inherited_options(old, with_tracking(given, [old]), NOT_INHERITED)
    options, discovery = load_plugins(options, runtime.executor, old.plugins())
    with Session(options, runtime) as session:
        inputs = inputs_of(old.dataset(), options, discovery, FurtherFiles.read(options))
        setup = pose_problem(as_before(inputs, given), old.splits())
        problem, (ensemble, _) = setup.context.problem, ensemble_of(setup, old)
        run = ActiveRun(session, setup, f"{old.details['data']}-student")
        run.budget = Budget.plan(runtime.started, options.time, None, problem)  # but there is no finishing early
        run.start("distill", old.details["data"], sources=[source_of(old)], budget=run.budget.seconds)
        alone, student = train_student(teacher, teachers_by_split(ensemble, problem, old), run)
        model = save_model(choose_blend(alone, run), run, student)
        summary = assess_model(model, run, flattery_of(before))  # it gains from the teacher's choices
        summary["teacher"] = {"source": str(folder.absolute()), "members": len(before["members"])}
        summary["teacher"] |= {name: before[name] for name in ("expected_score", "validation_score")}
        summary["teacher"] |= {"megabytes": _megabytes(folder), "student_megabytes": _megabytes(run.folder)}
        flags = flags_given(options, given)
        write_results(summary | {"command": f"workbench distill {shell.quote(str(folder))} {flags}".strip()}, run)
    return Run(run.folder)


def distill(
    run: Location,
    *,
    time: float | None = None,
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
    """Train one small model to predict as a run's ensemble does, and return it as a new run.

    The options are the flags of `workbench distill`.
    """
    given = {name: value for name, value in locals().items() if name != "run"}
    with open_runtime(given) as runtime:
        return warn_of_news(run_distill(folder_of(run), given, runtime), folder_of(run))


def _megabytes(run: Path) -> float:
    return sum(path.stat().st_size for path in (run / MODEL).rglob("*") if path.is_file()) / 2**20
