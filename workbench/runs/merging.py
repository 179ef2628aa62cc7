"""Several runs on the same rows and folds, and predictions made elsewhere, as one table and one pool."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations, count

import numpy as np
import pandas as pd

from workbench.api.errors import SearchError, UserError
from workbench.api.records import Metric
from workbench.compose.ensemble import plugins_of
from workbench.data.columns.missing import joined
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
from workbench.model.option_metrics import cost_metric, pinball_metric
from workbench.model.scoring import naive_guess
from workbench.runs.reopen import identity_of, pool_state_of, stored_outcomes
from workbench.steps.active_run import ActiveRun
from workbench.steps.problem import Setup
from workbench.store.folder import how_to_finish
from workbench.store.pool import FOR_TEST, Pool
from workbench.workers.executor import JobError

NARROWING_SECONDS = 120.0
CONFLICTS = {  # by aspect, for a pair of runs and a column
    "rows": "{} have different rows or targets, so they cannot be blended.",
    "weights": "Only one of {} was made with --sample-weight, so they cannot be blended.",
    "metadata": "{} differ in their rows' ids, groups, times or weights, so they cannot be blended.",
    "splits": (
        "{} were made on different folds, and blending them would leak. "
        "Search with the same --seed, --folds and --random-folds, or with one --fold-column."
    ),
    "values": "{} have different values or types in {!r}. Give the two different names.",
    "related": "{} link their related tables differently, so they cannot be blended. Give those other names.",
    "constraints": "{} were not fitted under the same --monotone, so their blend would break it.",
    "quantiles": "{} were not fitted for the same --quantiles, so they cannot be blended.",
}


@dataclass(frozen=True)
class Origin:
    """Where a member of the merged pool comes from."""

    stored_as: tuple[Pool, str] | None  # its pool and its name there, unless it is new
    for_test: np.ndarray | None  # its predictions for the test file, if it was made elsewhere


def with_most_folds(pools: Sequence[Pool]) -> Pool:
    """The run whose splits the blend takes."""
    return max(pools, key=lambda pool: pool.record.plan.folds or 0)


def merged_dataset(pools: Sequence[Pool]) -> Dataset:
    """One table with every run's features. Whether that is allowed does not depend on the runs' order."""
    datasets = {pool: pool.dataset() for pool in pools}
    identities = {pool: identity_of(pool, dataset) for pool, dataset in datasets.items()}
    for one, other in combinations(pools, 2):
        if conflict := identities[one].conflict_with(identities[other]):
            raise UserError(CONFLICTS[conflict.aspect].format(f"{one.run} and {other.run}", conflict.column))
    recipes = [dataset.preparation.series for dataset in datasets.values()]
    if any(recipe != recipes[0] for recipe in recipes):
        raise UserError("Forecasts can be blended only if they have the same columns, seasons and forecasters.")
    merged = reduce(_joined, datasets.values())
    for pool, dataset in datasets.items():
        if dataset.preparation.selection and dataset.table.shape[1] < merged.table.shape[1]:
            raise UserError(f"{pool.run} uses fewer columns than the others, so a blend would break its --max-columns.")
    selection = next(filter(None, (one.preparation.selection for one in datasets.values())), None)
    return replace(merged, preparation=replace(merged.preparation, selection=selection))


def _joined(first: Dataset, other: Dataset) -> Dataset:
    """A value that stood for a blank in either run does so in the blend."""
    new = [column for column in other.schema.columns if column.name not in first.table]
    table = pd.concat([first.table, other.table[[column.name for column in new]]], axis="columns")
    markers = joined(first.schema.missing, other.schema.missing)
    schema = replace(first.schema, columns=[*first.schema.columns, *new], missing=markers)
    preparation = first.preparation.with_related_of(other.preparation)
    unused = {**other.unused, **first.unused}
    return replace(first, table=table, schema=schema, unused=unused, preparation=preparation)


def merged_pool(
    setup: Setup, pools: Sequence[Pool], added: Mapping[str, Sequence[Source]], test: Sheet | None
) -> tuple[PoolState, dict[str, Origin]]:
    """Every member, scored anew since the metric may have changed, and where each comes from."""
    _check_fitting(setup, pools, added)
    found = [*_stored_members(setup, pools, added), *(_outside_member(setup, *one, test) for one in added.items())]
    jobs = [setup.context.submit(scored, outcome.member) for outcome, _ in found]
    origins = {}
    for outcome, origin in found:
        name = outcome.name
        if name in origins:
            raise UserError(f"There is already a member called {name!r}. Choose another name for --add.")
        if test and outcome.member and outcome.member.is_outside and origin.for_test is None:
            raise UserError(f"A submission needs the test predictions of {name}: --add {name}=OOF.csv,TEST.csv.")
        origins[name] = origin
    try:
        outcomes = [replace(outcome, member=job.result()) for (outcome, _), job in zip(found, jobs, strict=True)]
    except JobError as error:
        raise SearchError(f"The members could not be scored. {error}") from None
    pool = pool_state_of(setup, outcomes)
    if not pool.members:
        damage = [message for one in pools for message in one.damage_warnings()]
        remedy = f"Check --learners, or complete the run. {how_to_finish(pools[0].run)}"
        raise UserError(" ".join([*damage, "There is no member to blend.", remedy]))
    return pool, origins


def copy_members(pool: PoolState, origins: Mapping[str, Origin], sources: Sequence[Pool], run: ActiveRun) -> None:
    """Into the new run, with a warning for any that are damaged, or were made elsewhere and look wrong."""
    for message in [message for source in sources for message in source.damage_warnings()]:
        run.warn(message)
    for outcome in pool.outcomes:
        if member := pool.members.get(outcome.name):
            _copy(outcome, member, origins[member.name], run)
    problem = pool.problem
    members = pool.members.values()
    own = np.stack([one.predictions for one in members if not one.is_outside] or [naive_guess(problem)])
    loss = problem.truth.mean_loss(problem.truth.best_average(own))
    for member in (one for one in members if one.is_outside):
        for message in doubts(member.name, member.predictions, origins[member.name].for_test, problem, loss):
            run.warn(message)


def _check_fitting(setup: Setup, pools: Sequence[Pool], added: Collection[str]) -> None:
    """Members must have been fitted on the scale, for the quantiles and under the constraints of the new run."""
    task = setup.context.problem.task
    if added and setup.options.horizon:
        raise UserError("A forecast cannot take predictions that were made elsewhere. Write a forecaster plugin.")
    if added and setup.options.monotone:
        raise UserError("Predictions that were made elsewhere cannot be held to the run's --monotone.")
    for pool in pools:
        former = _metric_of(pool, setup)
        if tuple(pool.record.target.quantiles) != task.quantiles:
            fitted = _in_words(pool.record.target.quantiles)
            wanted = _in_words(task.quantiles)
            raise UserError(f"The members of {pool.run} were fitted for {fitted}, not for {wanted}. Search again.")
        if former.log_target != task.metric.log_target:
            raise UserError(
                f"The members of {pool.run} were fitted for {former.name}, on another scale than {task.metric.name} "
                f"needs. Search again with --metric {task.metric.name}."
            )


def _in_words(quantiles: Sequence[float]) -> str:
    return f"--quantiles {','.join(map(str, quantiles))}" if quantiles else "single values"


def _metric_of(pool: Pool, setup: Setup) -> Metric:
    """The one that the run's members were fitted for."""
    record = pool.record
    if record.target.quantiles:
        return pinball_metric(record.target.quantiles)
    if record.options.get("cost"):
        return cost_metric([])
    return setup.context.catalogue.choose("metric", [record.metric], setup.context.problem.task.kind)[0]


def _stored_members(setup: Setup, pools: Sequence[Pool], replaced: Collection[str]) -> Iterator[tuple[Outcome, Origin]]:
    """Each usable one, under a name of its own. Predictions made elsewhere give way if they are added again."""
    stored = [
        (pool, outcome, outcome.member)
        for pool in pools
        for outcome in stored_outcomes(pool)
        if outcome.member and outcome.member.predictions.size
        if not (outcome.member.is_outside and outcome.name in replaced)
    ]
    reserved = {member.name for *_, member in stored}
    taken: set[str] = set()
    for pool, outcome, member in stored:
        names = (member_name(outcome.learner, number) for number in count(len(stored)))
        name = next(one for one in names if one not in reserved) if member.name in taken else member.name
        reserved.add(name)
        taken.add(name)
        for_test = pool.array(member.name, FOR_TEST) if member.is_outside and _has_same_test(pool, setup) else None
        moved = replace(member, name=name, recipe=_whole_recipe(member.recipe, pool, setup))
        yield replace(outcome, name=name, member=moved), Origin((pool, member.name), for_test)


def _whole_recipe(recipe: Recipe, pool: Pool, setup: Setup) -> Recipe:
    """With what went without saying in its own run, so that fitting it again gives the member that was validated."""
    problem = setup.context.problem
    columns = [column.name for column in pool.record.schema.columns]
    if recipe.columns is None and columns != list(problem.table):
        recipe = replace(recipe, columns=columns)
    loss = _metric_of(pool, setup).loss
    if recipe.fitted_for is None and not problem.task.is_classification and loss != problem.task.metric.loss:
        recipe = replace(recipe, fitted_for=loss)
    return recipe


def _has_same_test(pool: Pool, setup: Setup) -> bool:
    """Up to format 3, only the file's path can tell."""
    submission = setup.final_tasks.submission
    if pool.record.test_digest:
        return submission is not None and submission.digest == pool.record.test_digest
    path = pool.record.options.get("test")
    return path is not None and path == setup.options.stored()["test"]


def _outside_member(setup: Setup, name: str, tables: Sequence[Source], test: Sheet | None) -> tuple[Outcome, Origin]:
    problem = setup.context.problem
    calibration = Calibration()
    for_test = None
    if tables[1:] and test is None:
        raise UserError(f"The test predictions of {name} need the rows that they are for. Give those with --test.")
    predictions = read_out_of_fold(tables[0], setup.dataset, problem, setup.options.fold_column)
    if problem.head.has_probabilities or problem.head.needs_calibration:
        calibration, predictions = calibrated(problem, predictions, always=problem.head.needs_calibration)
    if tables[1:] and test:
        for_test = read_for_rows(tables[1], test, setup.dataset.target)
    member = Member(name, Recipe(name, {}, OUTSIDE, 0), problem.as_stored(predictions), calibration, 0, 0)
    return Outcome(name, name, "finished", 0.0, member=member), Origin(None, for_test)


def _copy(outcome: Outcome, member: Member, origin: Origin, run: ActiveRun) -> None:
    arrays = {} if origin.for_test is None else {FOR_TEST: origin.for_test}
    if origin.stored_as is None or member.is_outside:
        run.record(outcome, [], arrays)
        return
    pool, name = origin.stored_as
    fold_models = pool.fold_models(name)
    splits = run.context.problem.splits
    if len(fold_models) < len(splits):  # the blend's folds are halves of its own
        fold_models = [fold_models[place] for place in enclosing(splits, pool.splits()) or []]
    run.record(outcome, _on_own_columns(fold_models, member, pool, run.setup), arrays)
    for refit in pool.refits(name):
        run.pool.add_refit(member.name, *_on_own_columns([refit], member, pool, run.setup))


def _on_own_columns(models: list[bytes], member: Member, pool: Pool, setup: Setup) -> list[bytes]:
    """The models are told which columns are theirs, if the merged table has more."""
    columns = [column.name for column in pool.record.schema.columns]
    if columns == list(setup.dataset.table):
        return models
    plugins = plugins_of(setup.context.catalogue, [member])
    try:
        return setup.context.executor.submit(_narrowed, plugins, models, columns, timeout=NARROWING_SECONDS).result()
    except JobError as error:
        raise SearchError(f"{member.name} of {pool.run} could not be loaded. {error}") from None


def _narrowed(plugins: Sequence[PluginSource], fold_models: Sequence[bytes], columns: list[str]) -> list[bytes]:
    for source in plugins:
        source.load()
    models = map(FittedLearner.loads, fold_models)
    return [replace(one, columns=one.columns or columns, view_key=None).dumps() for one in models]
