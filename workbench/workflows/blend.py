"""Composing again without training: stored members, and predictions made elsewhere -> blend -> model -> report."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from workbench.api.errors import SearchError, UserError
from workbench.data.dialect import Sheet
from workbench.data.problem import Problem
from workbench.fitting.learner import Recipe
from workbench.fitting.member import OUTSIDE, Member, Outcome
from workbench.fitting.training import scored
from workbench.grow.budget import Budget, hung_after
from workbench.model.calibration import Calibration, calibrated
from workbench.model.graph import Outside
from workbench.model.scoring import constant_guess
from workbench.store.pool import FOR_TEST, Pool
from workbench.workers.executor import Executor, JobError
from workbench.workflows.choosing import choose
from workbench.workflows.discovery import Discovery
from workbench.workflows.errands import Errands, read_beside
from workbench.workflows.finish import Finisher
from workbench.workflows.merging import merged_dataset, merged_outcomes, parts_for
from workbench.workflows.options import Options
from workbench.workflows.outside import Addition, additions, doubts, read_for_rows, read_out_of_fold
from workbench.workflows.reopen import source_of, standing_of, stored_options
from workbench.workflows.run import Run
from workbench.workflows.session import Session, Watcher
from workbench.workflows.setup import Setup, pose, with_names

NOT_INHERITED = ("time", "trials", "learners", "members", "tracking")


@dataclass(frozen=True)
class Ingredient:
    outcome: Outcome
    home: tuple[Pool, str] | None  # its pool and its name there, unless it is new
    for_test: np.ndarray | None  # if it was made elsewhere


def blend(
    folders: Sequence[Path],
    added: Sequence[str],
    given: Mapping[str, Any],
    executor: Executor,
    started: float,
    watch: Watcher = nullcontext,
) -> Run:
    pools, new = [Pool(folder) for folder in folders], additions(added, "NAME=OOF.csv,TEST.csv", 2)
    left_behind = [*NOT_INHERITED, *(["like", "submit"] if given.get("test") is not None else [])]
    options = Options.of(stored_options(pools[0], given, left_behind))
    with Session(options, started, watch) as session:
        setup = _set_up(pools, options, executor)
        test = read_beside(options.test, options)
        errands = Errands.plan(setup, test, read_beside(options.like, options))
        own = [
            Ingredient(one, (pool, name), _for_test(setup, pool, name)) for one, pool, name in merged_outcomes(pools)
        ]
        ingredients = _rescored(setup, [*own, *(_outside(setup, one, test) for one in new)])
        standing = standing_of(setup, [one.outcome for one in ingredients])
        outside = {one.outcome.name: one.for_test for one in ingredients if one.for_test is not None}
        _check(ingredients, list(standing.members), has_test=test is not None)

        journal = session.open(setup, f"{pools[0].details['data']}-blend")
        journal.open(command="blend", data=pools[0].details["data"], sources=list(map(source_of, pools)))
        errands.announce(journal)
        for one in ingredients:
            if member := standing.members.get(one.outcome.name):
                arrays = {} if one.for_test is None else {FOR_TEST: one.for_test}
                journal.on_outcome(one.outcome, parts_for(setup, member, *one.home) if one.home else [], arrays)
        for message in _doubts(setup.bench.problem, list(standing.members.values()), outside):
            journal.warn(message)

        budget = Budget.plan(started, None, 0, setup.bench.problem, session.hurry)
        words = [*map(str, folders), *(f"--add={text}" for text in added)]
        command = f"workbench blend {shlex.join(words)} {Options.of(given).as_flags()}".strip()
        choice = choose(setup, budget, journal, standing)
        Finisher(session, setup, budget, journal).finish(choice, replace(errands, outside=outside), command=command)
    return Run(journal.pool.run)


def _set_up(pools: Sequence[Pool], options: Options, executor: Executor) -> Setup:
    stored = {plugin.version: plugin for pool in pools for plugin in pool.plugins()}
    options, plugins = with_names(options)
    plugins = [*stored.values(), *(plugin for plugin in plugins if plugin.version not in stored)]
    options = replace(options, plugins=[plugin.origin for plugin in plugins])
    discovery = Discovery(executor, plugins)
    setup = pose(merged_dataset(pools), options, discovery, executor, pools[0].splits())
    metric = setup.bench.problem.task.metric
    for pool in pools:
        (former,) = setup.catalogue.choose("metric", [pool.details["metric"]], setup.dataset.target.kind)
        if former.log_target != metric.log_target:
            raise UserError(
                f"The members of {pool.run} were fitted for {former.name}, on another scale than {metric.name} needs. "
                f"Search again with --metric {metric.name}."
            )
    return setup


def _for_test(setup: Setup, pool: Pool, name: str) -> np.ndarray | None:
    return pool.array(name, FOR_TEST) if pool.details["options"].get("test") == setup.options.stored()["test"] else None


def _outside(setup: Setup, addition: Addition, test: Sheet | None) -> Ingredient:
    name, problem, (out_of_fold, *for_test) = addition.name, setup.bench.problem, addition.files
    if for_test and test is None:
        raise UserError(f"{for_test[0]} needs the rows that it predicts. Give their file with --test.")
    predictions = read_out_of_fold(out_of_fold, setup.dataset, problem, setup.options.fold_column)
    calibration, predictions = (
        calibrated(problem, predictions) if problem.task.n_classes else (Calibration(), predictions)
    )
    member = Member(name, Recipe(name, {}, OUTSIDE, 0), predictions.astype(np.float32), calibration, 0, 0)
    outcome = Outcome(name, name, "finished", 0.0, member=member)
    if not for_test or test is None:
        return Ingredient(outcome, None, None)
    return Ingredient(
        outcome, None, read_for_rows(for_test[0], test, setup.dataset.target, problem.task.metric.log_target)
    )


def _rescored(setup: Setup, ingredients: Sequence[Ingredient]) -> list[Ingredient]:
    """The metric may be new."""
    bench, cap = setup.bench, hung_after(setup.bench.problem)
    jobs = [bench.executor.submit(scored, bench.shared_problem, one.outcome.member, timeout=cap) for one in ingredients]
    try:
        members = [job.result() for job in jobs]
    except JobError as error:
        raise SearchError(f"The members could not be scored. {error}") from None
    return [replace(one, outcome=replace(one.outcome, member=m)) for one, m in zip(ingredients, members, strict=True)]


def _check(ingredients: Sequence[Ingredient], usable: Sequence[str], *, has_test: bool) -> None:
    if not usable:
        raise UserError("There is no member to blend. Check --learners, or go on with the search by --resume.")
    names = [one.outcome.name for one in ingredients]
    for one in ingredients:
        if names.count(name := one.outcome.name) > 1:
            raise UserError(f"There is already a member called {name!r}. Choose another name for --add.")
        if has_test and one.outcome.member and one.outcome.member.is_outside and one.for_test is None:
            raise UserError(f"A submission needs the test predictions of {name}: --add {name}=OOF.csv,TEST.csv.")


def _doubts(problem: Problem, members: Sequence[Member], for_test: Outside) -> list[str]:
    own = np.stack([one.predictions for one in members if not one.is_outside] or [constant_guess(problem)])
    loss = problem.truth.mean_loss(problem.truth.best_average(own))
    outside = [one for one in members if one.is_outside]
    return [
        text for one in outside for text in doubts(one.name, one.predictions, for_test.get(one.name), problem, loss)
    ]
