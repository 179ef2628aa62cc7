"""Several runs on the same rows and folds, and predictions made elsewhere, as one table and one pool."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd

from workbench.api.errors import SearchError, UserError
from workbench.compose.ensemble import plugins_of
from workbench.data.files.dialect import Sheet, Source
from workbench.data.posing.dataset import Dataset
from workbench.data.posing.splits import enclosing
from workbench.exchange.outside import doubts, read_for_rows, read_out_of_fold
from workbench.fitting.context import member_name
from workbench.fitting.learner import Recipe
from workbench.fitting.member import OUTSIDE, Member, Outcome
from workbench.fitting.training import scored
from workbench.grow.state import PoolState
from workbench.host.sources import PluginSource
from workbench.model.calibration import Calibration, calibrated
from workbench.model.fitted import FittedLearner
from workbench.model.scoring import constant_guess
from workbench.options.search import OWN_METRICS
from workbench.runs.reopen import pool_state_of, stored_outcomes
from workbench.steps.active_run import ActiveRun
from workbench.steps.problem import Setup
from workbench.store.pool import FOR_TEST, Pool
from workbench.workers.executor import JobError

NARROWING_SECONDS = 120.0


@dataclass(frozen=True)
class Origin:
    """Where a member of the merged pool comes from."""

    stored_as: tuple[Pool, str] | None  # its pool and its name there, unless it is new
    for_test: np.ndarray | None  # its predictions for the test file, if it was made elsewhere


def with_most_folds(pools: Sequence[Pool]) -> Pool:
    """The run whose splits the blend takes."""
    return max(pools, key=lambda pool: pool.details["options"].get("folds") or 0)


def merged_dataset(pools: Sequence[Pool]) -> Dataset:
    """The runs may have had different features, but one name must mean one column."""
    first, merged, splits = pools[0], pools[0].dataset(), with_most_folds(pools).splits()
    for pool in pools[1:]:
        other, pair = pool.dataset(), f"{first.run} and {pool.run}"
        shared = merged.row_metadata.columns.intersection(other.row_metadata.columns).difference(["fold"])
        if other.target.classes != merged.target.classes or not np.array_equal(other.y, merged.y):
            raise UserError(f"{pair} have different rows or targets, so they cannot be blended.")
        if ("weight" in merged.row_metadata) != ("weight" in other.row_metadata):
            raise UserError(f"Only one of {pair} was made with --sample-weight, so they cannot be blended.")
        if not merged.row_metadata[shared].equals(other.row_metadata[shared]):
            raise UserError(f"{pair} differ in their rows' ids, groups, times or weights, so they cannot be blended.")
        if not (enclosing(splits, first.splits()) and enclosing(splits, pool.splits())):
            raise UserError(
                f"{pair} were made on different folds, and blending them would leak. "
                "Search with the same --seed, --folds and --random-folds, or with one --fold-column."
            )
        for name in merged.table.columns.intersection(other.table.columns):
            if not merged.table[name].equals(other.table[name]):
                raise UserError(f"{pair} have different values or types in {name!r}. Give the two different names.")
        new = [column for column in other.schema.columns if column.name not in merged.table]
        table = pd.concat([merged.table, other.table[[column.name for column in new]]], axis="columns")
        if new and merged.selection:
            raise UserError(f"{pair} use different columns, so their blend would break --max-columns.")
        markers = {column.name: other.schema.missing.get(column.name, []) for column in new}
        missing = {**merged.schema.missing, **markers}
        schema = replace(merged.schema, columns=[*merged.schema.columns, *new], missing=missing)
        merged = replace(merged, table=table, schema=schema, unused={**other.unused, **merged.unused})
    return merged


def merged_pool(
    setup: Setup, pools: Sequence[Pool], added: Mapping[str, Sequence[Source]], test: Sheet | None
) -> tuple[PoolState, dict[str, Origin]]:
    """Every member, scored anew since the metric may have changed, and where each comes from."""
    _check_fitting(setup, pools, added)
    found = [*_stored_members(setup, pools), *(_outside_member(setup, *one, test) for one in added.items())]
    jobs, origins = [setup.context.submit(scored, outcome.member) for outcome, _ in found], {}
    for outcome, origin in found:
        if (name := outcome.name) in origins:
            raise UserError(f"There is already a member called {name!r}. Choose another name for --add.")
        if test and outcome.member and outcome.member.is_outside and origin.for_test is None:
            raise UserError(f"A submission needs the test predictions of {name}: --add {name}=OOF.csv,TEST.csv.")
        origins[name] = origin
    try:
        outcomes = [replace(outcome, member=job.result()) for (outcome, _), job in zip(found, jobs, strict=True)]
    except JobError as error:
        raise SearchError(f"The members could not be scored. {error}") from None
    if not (pool := pool_state_of(setup, outcomes)).members:
        damage = [message for one in pools for message in one.damage_warnings()]
        raise UserError(" ".join([*damage, "There is no member to blend. Check --learners, or go on by --resume."]))
    return pool, origins


def copy_members(pool: PoolState, origins: Mapping[str, Origin], sources: Sequence[Pool], run: ActiveRun) -> None:
    """Into the new run, with a warning for any that are damaged, or were made elsewhere and look wrong."""
    for message in [message for source in sources for message in source.damage_warnings()]:
        run.warn(message)
    for outcome in pool.outcomes:
        if member := pool.members.get(outcome.name):
            origin = origins[member.name]
            fold_models = _fold_models(run.setup, member, *origin.stored_as) if origin.stored_as else []
            run.record(outcome, fold_models, {} if origin.for_test is None else {FOR_TEST: origin.for_test})
    problem, members = pool.problem, pool.members.values()
    own = np.stack([one.predictions for one in members if not one.is_outside] or [constant_guess(problem)])
    loss = problem.truth.mean_loss(problem.truth.best_average(own))
    for member in (one for one in members if one.is_outside):
        for message in doubts(member.name, member.predictions, origins[member.name].for_test, problem, loss):
            run.warn(message)


def _check_fitting(setup: Setup, pools: Sequence[Pool], added: Collection[str]) -> None:
    """Members must have been fitted on the scale, for the quantiles and under the constraints of the new run."""
    task, monotone = setup.context.problem.task, setup.options.monotone
    if added and monotone:
        raise UserError("Predictions that were made elsewhere cannot be held to the run's --monotone.")
    for pool in pools:
        former, options, is_logged = pool.details["metric"], pool.details["options"], False
        if not any(options.get(name) for name in OWN_METRICS):
            is_logged = setup.context.catalogue.choose("metric", [former], task.kind)[0].log_target
        if tuple(pool.details["target"].get("quantiles", ())) != task.quantiles:
            fitted, wanted = (
                f"--quantiles {','.join(map(str, levels))}" if levels else "single values"
                for levels in (pool.details["target"].get("quantiles"), task.quantiles)
            )
            raise UserError(f"The members of {pool.run} were fitted for {fitted}, not for {wanted}. Search again.")
        if is_logged != task.metric.log_target:
            raise UserError(
                f"The members of {pool.run} were fitted for {former}, on another scale than {task.metric.name} needs. "
                f"Search again with --metric {task.metric.name}."
            )
        if not monotone.items() <= (options.get("monotone") or {}).items():
            raise UserError(f"The members of {pool.run} were not fitted under the first run's --monotone.")


def _stored_members(setup: Setup, pools: Sequence[Pool]) -> Iterator[tuple[Outcome, Origin]]:
    """Each usable one, under a name of its own."""
    stored = [(pool, one, one.member) for pool in pools for one in stored_outcomes(pool) if one.member]
    stored = [(pool, outcome, member) for pool, outcome, member in stored if member.predictions.size]
    reserved, taken = {member.name for *_, member in stored}, set[str]()
    for pool, outcome, member in stored:
        names = (member_name(outcome.learner, number) for number in count(len(stored)))
        name = next(one for one in names if one not in reserved) if member.name in taken else member.name
        reserved.add(name)
        taken.add(name)
        has_same_test = pool.details["options"].get("test") == setup.options.stored()["test"]
        origin = Origin((pool, member.name), pool.array(member.name, FOR_TEST) if has_same_test else None)
        yield replace(outcome, name=name, member=replace(member, name=name)), origin


def _outside_member(setup: Setup, name: str, tables: Sequence[Source], test: Sheet | None) -> tuple[Outcome, Origin]:
    problem, calibration, for_test = setup.context.problem, Calibration(), None
    if tables[1:] and test is None:
        raise UserError(f"The test predictions of {name} need the rows that they are for. Give those with --test.")
    predictions = read_out_of_fold(tables[0], setup.dataset, problem, setup.options.fold_column)
    if problem.task.n_classes or problem.task.quantiles:
        calibration, predictions = calibrated(problem, predictions, always=bool(problem.task.quantiles))
    if tables[1:] and test:
        for_test = read_for_rows(tables[1], test, setup.dataset.target, problem.task.metric.log_target)
    member = Member(name, Recipe(name, {}, OUTSIDE, 0), problem.as_stored(predictions), calibration, 0, 0)
    return Outcome(name, name, "finished", 0.0, member=member), Origin(None, for_test)


def _fold_models(setup: Setup, member: Member, pool: Pool, name: str) -> list[bytes]:
    """One for each split of the blend. They are told which columns are theirs, if the merged table has more."""
    fold_models, columns = pool.fold_models(name), [column["name"] for column in pool.details["schema"]["columns"]]
    if fold_models and len(fold_models) < len(splits := setup.context.problem.splits):
        fold_models = [fold_models[place] for place in enclosing(splits, pool.splits()) or []]
    if not fold_models or columns == list(setup.dataset.table):
        return fold_models
    arguments = plugins_of(setup.context.catalogue, [member]), fold_models, columns
    try:
        return setup.context.executor.submit(_narrowed, *arguments, timeout=NARROWING_SECONDS).result()
    except JobError as error:
        raise SearchError(f"{name} of {pool.run} could not be loaded. {error}") from None


def _narrowed(plugins: Sequence[PluginSource], fold_models: Sequence[bytes], columns: list[str]) -> list[bytes]:
    for source in plugins:
        source.load()
    models = map(FittedLearner.loads, fold_models)
    return [replace(one, columns=one.columns or columns, view_key=None).dumps() for one in models]
