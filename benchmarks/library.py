"""Fit recipes once on each table, and keep their out-of-fold and test predictions, with their times, for replay.py.

After Salinas and Erickson 2024, "TabRepo". What the library already holds is not fitted again.
"""

import argparse
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from tables import METRICS, Table, add_table_flags, find_tables
from workbench.api.errors import UserError
from workbench.api.records import Learner, Task
from workbench.data.files.reading import read_sheet
from workbench.data.posing.problem import Problem
from workbench.data.posing.splits import INDEPENDENT, make_folds
from workbench.exchange.evaluate import TestSet
from workbench.fitting.context import SearchContext
from workbench.fitting.member import Member, MemberJob
from workbench.fitting.proposal import derive_seed, listed_presets, preset_for
from workbench.fitting.training import fit_member
from workbench.model.fitted import FittedLearner
from workbench.options.search import Options
from workbench.runs.reopen import reopen, stored_outcomes
from workbench.steps.inputs import load_plugins, read_inputs
from workbench.steps.problem import pose_problem
from workbench.store.pool import Pool
from workbench.workers.executor import Executor
from workbench.workers.start import start_workers

TEST_SHARE = 1 / 3
MOST_TEST_ROWS = 8000
SECONDS = 20.0  # about what a member gets in a search of 60 s


@dataclass(frozen=True)
class Recipe:
    """Named as `mlp`, for the first preset, `mlp preset=2 width=64`, or `mlp draw=7`, for random settings."""

    name: str
    learner: str
    preset: int = 0
    draw: int | None = None
    seed: int = 0
    settings: Mapping[str, Any] | None = None

    @classmethod
    def named(cls, name: str) -> "Recipe":
        learner, *pairs = name.split()
        settings = {key: _value(text) for key, text in (pair.split("=") for pair in pairs)}
        own = {key: settings.pop(key) for key in ("preset", "draw", "seed") if key in settings}
        return cls(name, learner, settings=settings, **own)


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def usual_recipes(learners: Sequence[Learner], task: Task, draws: int) -> Iterator[str]:
    for learner in learners:
        presets = listed_presets(learner.presets, task)
        yield from (f"{learner.name} preset={turn}" for turn in range(len(presets)))
        yield from (f"{learner.name} draw={draw}" for draw in range(draws if len(presets) > 1 else 0))


def posed(table: Table, flags: argparse.Namespace, executor: Executor) -> tuple[SearchContext, Problem]:
    """The search's context on the training rows, and the test rows."""
    options = Options(target=table.target, task=table.task, metric=METRICS[table.task], plugins=flags.plugin)
    context = pose_problem(read_inputs(table.read(), *load_plugins(options, executor))).context
    whole, size = context.problem, min(round((1 - TEST_SHARE) * len(context.problem.y)), flags.rows)
    if (earlier := flags.library / table.name / "truth.npz").exists():
        size = len(np.load(earlier)["validation"])
    classes = whole.y if whole.task.is_classification else None
    train, test = train_test_split(np.arange(len(whole.y)), train_size=size, random_state=flags.split, stratify=classes)
    if flags.shift:
        order = _by_one_column(whole.table, flags.split)
        near, far = np.split(order, [round((1 - TEST_SHARE) * len(order))])
        train, test = (np.random.default_rng(flags.split).permutation(rows) for rows in (near, far))
        train = train[:size]

    def part(rows: np.ndarray) -> Problem:
        splits = make_folds(whole.strata[rows], flags.folds, 0, INDEPENDENT)
        return Problem(whole.rows_of(rows), whole.y[rows], replace(whole.task, n_rows=len(rows)), splits)

    return replace(context, problem=part(train)), part(test[:MOST_TEST_ROWS])


def searched(table: Table, pool: Pool, flags: argparse.Namespace, executor: Executor) -> tuple[SearchContext, Problem]:
    """The same for a run that race.py has kept, with that run's own rows and folds."""
    setup, *_ = reopen(pool.run, {"plugins": flags.plugin}, executor)
    context, dataset = setup.context, setup.dataset
    sheet = read_sheet(table.split(flags.split)[1][:MOST_TEST_ROWS])
    test = TestSet.read(sheet, dataset.schema, dataset.target, weight_column=None)
    return context, replace(context.problem, table=test.table, y=test.y)


def _by_one_column(table: pd.DataFrame, seed: int) -> np.ndarray:
    """The rows in the order of a random one of the three columns with the most different values."""
    generator = np.random.default_rng(seed)
    if (counts := table.select_dtypes(["number", "category"]).nunique()).empty:
        raise SystemExit("--shift needs a column of numbers or categories. Leave this table out, with --on.")
    column = table[generator.choice(counts.nlargest(3).index)]
    return np.lexsort((generator.random(len(table)), pd.factorize(column, sort=True)[0]))


def job_for(recipe: Recipe, context: SearchContext, seconds: float) -> MemberJob:
    (learner,) = context.catalogue.choose("learner", [recipe.learner], context.problem.task.kind)
    preset = preset_for(learner.presets, context.problem.task, recipe.preset) if recipe.draw is None else {}
    seed, views = derive_seed(recipe.preset, recipe.draw or 0, recipe.seed), context.selected.views
    return MemberJob(
        recipe.name, replace(learner, presets=[preset]), views, seed, seconds=seconds, fixed=recipe.settings
    )


def fit_and_keep(problem: Problem, test: Problem, job: MemberJob, file: Path) -> str:
    """A worker's job. It returns what went wrong, if anything."""
    outcome, fold_models = fit_member(problem, job)
    if not (member := outcome.member):
        return outcome.reason
    keep(member, fold_models, test, file)
    return ""


def copy_and_keep(problem: Problem, test: Problem, run: Path, member: Member, file: Path) -> None:
    """A worker's job, for a member of a kept run."""
    keep(member, Pool(run).fold_models(member.name), test, file)


def keep(member: Member, fold_models: Sequence[bytes], test: Problem, file: Path) -> None:
    predictions = np.mean([FittedLearner.loads(one).predict(test.table) for one in fold_models], axis=0)
    np.savez(
        file,
        validation=member.predictions,
        test=test.as_stored(member.calibration.apply(predictions)),
        seconds=member.fit_seconds,
    )


def extend(table: Table, flags: argparse.Namespace, executor: Executor) -> int:
    """Add what the library lacks for this table, and count the recipes that fail."""
    (folder := flags.library / table.name).mkdir(parents=True, exist_ok=True)
    pool = flags.kept and Pool(flags.kept / f"{table.name}-{flags.split}" / "run")
    context, test = searched(table, pool, flags, executor) if pool else posed(table, flags, executor)
    problem, shared_test = context.problem, executor.share(test)
    np.savez(folder / "truth", validation=problem.y, test=test.y, task=table.task)
    usual = [] if pool else usual_recipes(context.selected.learners, problem.task, flags.draws)
    work = {name: (fit_and_keep, job_for(Recipe.named(name), context, flags.seconds)) for name in flags.recipe or usual}
    members = [one.member for one in stored_outcomes(pool) if one.member.predictions.size] if pool else []
    work |= {member.name: (copy_and_keep, pool.run, member) for member in members}
    jobs = {
        name: context.submit(function, shared_test, *arguments, file, timeout=300)
        for name, (function, *arguments) in work.items()
        if not (file := folder / f"{name}.npz").exists()
    }
    troubles = [f"  {name}: {trouble}" for name, job in jobs.items() if (trouble := job.exception() or job.result())]
    print(f"{table.name}: {len(jobs) - len(troubles)} added", *troubles, sep="\n", flush=True)
    return len(troubles)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_flags(parser)
    parser.add_argument("library", type=Path, help="the folder to keep them in")
    parser.add_argument("--recipe", action="append", help=f"{Recipe.__doc__} Default: every preset, and the draws")
    parser.add_argument("--draws", type=int, default=0, help="random recipes for each learner with several presets")
    parser.add_argument("--plugin", action="append", default=[], help="a file with further learners or views")
    parser.add_argument("--rows", type=int, default=5000, help="the most to train on, for a table that is new to it")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--split", type=int, default=0)
    parser.add_argument(
        "--shift", action="store_true", help="test on the third of the rows that is highest in a column"
    )
    parser.add_argument("--seconds", type=float, default=SECONDS, help="for a recipe to aim at")
    parser.add_argument("--kept", type=Path, help="start from the members of the runs that race.py --keep left here")
    parser.add_argument("--jobs", type=int)
    flags = parser.parse_args()
    unused = [name for name in ("draws", "rows", "folds", "shift") if getattr(flags, name) != parser.get_default(name)]
    if flags.kept and unused:
        parser.error(f"--{unused[0]} does not go with --kept, which takes the rows, folds and members of each run")
    warnings.simplefilter("ignore")
    try:
        with start_workers(flags.jobs) as executor:
            failures = sum(extend(table, flags, executor) for table in find_tables(flags.folder, flags.on))
    except UserError as error:
        raise SystemExit(str(error)) from None
    if failures:
        raise SystemExit(f"Fits that failed: {failures}. The rest are kept.")


if __name__ == "__main__":
    main()
