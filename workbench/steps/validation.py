"""Choosing the splits that match the data, and saying what they are."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from workbench.api.errors import UserError, listed
from workbench.api.records import Task
from workbench.data.posing.dataset import Dataset
from workbench.data.posing.problem import HOLDOUT, LARGE_ROWS, SMALL_HOLDOUT, Problem, workload
from workbench.data.posing.splits import (
    USUAL_FOLDS,
    RowStructure,
    Split,
    from_fold_numbers,
    halved_folds,
    make_folds,
    make_holdout,
)
from workbench.data.posing.ties import Tie
from workbench.data.related.relations import DAY
from workbench.grow.budget import DEFAULT_SECONDS
from workbench.options.search import Options
from workbench.steps.backtests import backtest_splits, backtests_in_words
from workbench.store.record import Plan

TEN_FOLD_WORKLOAD = 50_000  # the most that a minute allows ten folds for
FOLDED_WORKLOAD = 2_000_000  # the most that a minute allows folds for
ROWS_TO_HALVE = 100
ROWS_TO_HURRY = 5000
ROWS_FOR_ONE_FIT = 10_000
MOST_OWN_FOLDS = 100
FEWEST_ON_A_SIDE = 5
FEWEST_GROUPS = 3
HOLDOUT_ROWS = 40_000  # more would hardly sharpen a choice, and would slow every member
ALMOST = 1 - 1e-9
UNTIMED_SECONDS = 300  # the budget to plan for when only trials count


def time_column(dataset: Dataset, options: Options) -> str | None:
    """The one that the splits run along, whether the user named it or not."""
    found = (tie.column for tie in dataset.preparation.honoured if tie.role == "time")
    return options.order_by or next(found, None)


def plan_for(options: Options, task: Task, ties: Sequence[Tie] = ()) -> Plan:
    """Unless the user has chosen, five folds. Ten where there is time to spare, and a holdout where it is short."""
    if options.folds or options.holdout or options.fold_column:
        return Plan(options.folds, options.holdout)
    minutes = (options.time or (UNTIMED_SECONDS if options.trials else DEFAULT_SECONDS)) / 60
    has_time_to_spare = options.time and minutes >= 1 and workload(task) <= TEN_FOLD_WORKLOAD * minutes
    # Ten would thin out groups and periods.
    is_tied = options.group_by or options.order_by or any(tie.columns for tie in ties)
    if has_time_to_spare and task.n_rows >= ROWS_TO_HALVE and not is_tied:
        return Plan(folds=2 * USUAL_FOLDS)
    # In under a minute, each fit's fixed costs starve the folds. But a holdout from few rows is too noisy.
    room = minutes
    if minutes < 1:
        room = minutes**2 if task.n_rows >= ROWS_TO_HURRY else 1
    if workload(task) <= FOLDED_WORKLOAD * room or task.n_rows < 1000:
        return Plan(folds=USUAL_FOLDS)
    share = min(SMALL_HOLDOUT, HOLDOUT_ROWS / task.n_rows) if task.n_rows >= LARGE_ROWS else HOLDOUT
    return Plan(holdout=float(f"{share:.2g}"))


def usual_fits(task: Task) -> int:
    """Averaging fold models evens out the luck of their seeds. On few rows, it takes two fits to do as well."""
    return 1 if task.n_rows >= ROWS_FOR_ONE_FIT else 2


def folds_starve(options: Options, task: Task) -> bool:
    """Whether the user's folds stand where the budget calls for a holdout."""
    return bool(options.folds and options.time and plan_for(replace(options, folds=None), task).holdout)


def structure_of(dataset: Dataset, options: Options) -> RowStructure:
    groups = dataset.row_metadata.get("group")
    times = dataset.row_metadata.get("time")
    groups = None if groups is None else pd.factorize(groups, sort=True)[0]
    if times is None:
        return RowStructure(groups)
    is_dated = times.dtype.kind == "M"
    times = _microseconds(times - times.min()) if is_dated else times
    gap = gap_of(options, is_dated=is_dated)
    # A day lasts until its end, but a snapshot is a moment: one that is just the gap earlier has its labels in time.
    are_snapshots = gap and (np.diff(np.unique(times)) > (DAY if is_dated else 1)).all()
    return RowStructure(groups, times.to_numpy(float), gap * ALMOST if are_snapshots else gap)


def make_splits(dataset: Dataset, structure: RowStructure, options: Options, plan: Plan) -> list[Split]:
    """Ten folds that the user has not asked for are halves of the five, so that runs with either can be blended."""
    strata = dataset.strata
    if dataset.preparation.series:
        return backtest_splits(dataset.row_metadata)
    if options.fold_column:
        return _own_folds(dataset.row_metadata["fold"], structure, options)
    if options.group_by:
        count = dataset.row_metadata["group"].nunique()
        if count < FEWEST_GROUPS:
            raise UserError(f"--group-by needs at least {FEWEST_GROUPS} groups, but {options.group_by!r} has {count}.")
    if plan.holdout:
        splits = make_holdout(strata, plan.holdout, options.seed, structure)
        if plan.holdout * len(strata) < 1 or any(len(side) < FEWEST_ON_A_SIDE for split in splits for side in split):
            raise UserError(f"--holdout {plan.holdout:g} leaves under {FEWEST_ON_A_SIDE} rows on one side.")
        return splits
    folds = plan.folds or USUAL_FOLDS
    if folds > len(strata):
        raise UserError(f"--folds {folds} is more than the table's {len(strata)} rows.")
    are_nested = strata.are_classes and structure.groups is None  # as folds of classes are dealt
    if folds == 2 * USUAL_FOLDS and not options.folds and not are_nested and structure.times is None:
        return halved_folds(strata, USUAL_FOLDS, options.seed, structure)
    return make_folds(strata, folds, options.seed, structure)


def check_splits(problem: Problem, dataset: Dataset, options: Options) -> None:
    """Members need splits, and combiners need splits of the rows that those score."""
    if problem.splits and problem.scored_splits and min(len(one.train) for one in problem.splits) >= FEWEST_ON_A_SIDE:
        return
    reasons = [tie.reason for tie in dataset.preparation.honoured]
    undo = f" The splits are cautious {reasons[0]}. If new rows are like these, pass --random-folds." if reasons else ""
    if not problem.is_ordered:
        raise UserError(f"The splits leave too few rows or groups on one side. Change --folds or --holdout.{undo}")
    needs = "more different times" if problem.structure.groups is None else "more groups and more different times"
    raise UserError(
        f"--order-by {time_column(dataset, options)} leaves too little to train on the past and score on the future. "
        f"That needs {needs}, a smaller --gap, or a larger --holdout.{undo}"
    )


def in_words(problem: Problem, dataset: Dataset, options: Options) -> str:
    if series := dataset.preparation.series:
        return backtests_in_words(series, dataset.row_metadata.take(problem.scored))
    count = len(problem.splits)
    share = len(problem.scored) / len(problem.y)
    found = [tie.group for tie in dataset.preparation.honoured if tie.role == "group"]
    groups = " and ".join(dict.fromkeys(filter(None, [options.group_by, *found])))
    apart = f", each {groups} on one side" if groups else ""
    times = problem.structure.times
    if times is not None:
        periods = f"{count} periods" if count > 1 else "one period"
        later = (times >= times[problem.scored].min()).mean()
        is_days = str(options.gap).isdigit() and problem.structure.gap > float(str(options.gap))
        gap = f", after a gap of {options.gap}{' days' if is_days else ''}" if options.gap else ""
        return (
            f"{periods} over the last {later:.0%} of {time_column(dataset, options)}, trained on the past{gap}{apart}"
        )
    splits = f"{count} folds" if count > 1 else f"a holdout of {share:.0%}"
    if options.fold_column:
        return f"{splits} from {options.fold_column}"
    return splits + (apart or " of random rows")


def why_splits(dataset: Dataset, options: Options, plan: Plan) -> str:
    """The reasons for whatever the user did not ask for."""
    if dataset.preparation.series:
        return ""
    honoured = dataset.preparation.honoured
    reasons = [tie.reason for tie in honoured or dataset.preparation.ties]
    if plan.holdout and not options.holdout:
        reasons.append("because folds would be too slow for the search's budget")
    sentences = ["; and ".join(reasons)]
    sentences += [f"{tie.column} is not a feature" for tie in honoured if tie.hides_column]
    sentences += ["If new rows are like these, pass --random-folds"] if honoured else []
    return ". ".join(sentences)


def _own_folds(names: pd.Series, structure: RowStructure, options: Options) -> list[Split]:
    numbers = pd.to_numeric(names, errors="coerce")
    fold_of, folds = pd.factorize(numbers if numbers.notna().all() else names, sort=True)
    if not 2 <= len(folds) <= MOST_OWN_FOLDS:
        raise UserError(
            f"--fold-column needs 2 to {MOST_OWN_FOLDS} folds, but {options.fold_column!r} has {len(folds):,} "
            f"({listed(names.unique(), 3)})."
        )
    crossing = 0 if structure.groups is None else (pd.Series(fold_of).groupby(structure.groups).nunique() > 1).sum()
    if crossing:
        raise UserError(f"{crossing:,} groups of {options.group_by!r} lie in several folds of {options.fold_column!r}.")
    return from_fold_numbers(fold_of)


def gap_of(options: Options, *, is_dated: bool) -> float:
    """In the times' own units. Beside dates, a bare number counts days."""
    text = str(options.gap or 0).strip()
    try:
        gap = float(text) * (DAY if is_dated else 1)
    except ValueError:
        gap = _microseconds(pd.to_timedelta(text.replace("d", "D").replace("Day", "day"), errors="coerce"))
        gap = gap if is_dated else np.nan
    if not 0 <= gap < math.inf:
        expected = "days, or a span such as 12h" if is_dated else "a number from 0 up"
        raise UserError(f"For {options.order_by!r}, --gap takes {expected}, not {options.gap!r}.")
    return gap


def _microseconds(spans: Any) -> Any:
    return spans / pd.Timedelta(microseconds=1)
