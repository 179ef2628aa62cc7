"""Several runs on the same rows and folds, as one table and one pool."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd

from workbench.api.errors import SearchError, UserError
from workbench.data.dataset import Dataset
from workbench.data.problem import splits_fingerprint
from workbench.fitting.bench import member_name
from workbench.fitting.member import Member, Outcome
from workbench.host.sources import PluginSource
from workbench.model.parts import FittedLearner
from workbench.store.pool import Pool
from workbench.workers.executor import JobError
from workbench.workflows.ensemble import plugins_of
from workbench.workflows.reopen import stored_outcomes
from workbench.workflows.setup import Setup

NARROWING_SECONDS = 120.0


def merged_dataset(pools: Sequence[Pool]) -> Dataset:
    """The runs may have had different features, but one name must mean one column."""
    first, merged = pools[0], pools[0].dataset()
    for pool in pools[1:]:
        other, pair = pool.dataset(), f"{first.run} and {pool.run}"
        shared = merged.asides.columns.intersection(other.asides.columns).difference(["fold"])
        if other.target.classes != merged.target.classes or not np.array_equal(other.y, merged.y):
            raise UserError(f"{pair} have different rows or targets, so they cannot be blended.")
        if not merged.asides[shared].equals(other.asides[shared]):
            raise UserError(f"{pair} differ in their rows' ids, groups, times or weights, so they cannot be blended.")
        if _splits_of(pool) != _splits_of(first):
            raise UserError(
                f"{pair} were made on different folds, and blending them would leak. "
                "Search with the same --seed and --folds, or with one --fold-column."
            )
        for name in merged.table.columns.intersection(other.table.columns):
            if not merged.table[name].equals(other.table[name]):
                raise UserError(f"{pair} have different values or types in {name!r}. Give the two different names.")
        new = [column for column in other.schema.columns if column.name not in merged.table]
        table = pd.concat([merged.table, other.table[[column.name for column in new]]], axis="columns")
        merged = replace(merged, table=table, schema=replace(merged.schema, columns=[*merged.schema.columns, *new]))
    return merged


def merged_outcomes(pools: Sequence[Pool]) -> Iterator[tuple[Outcome, Pool, str]]:
    """Each usable member under a name of its own, with where it is stored, and its name there."""
    stored = [
        (pool, one) for pool in pools for one in stored_outcomes(pool) if one.member and one.member.predictions.size
    ]
    reserved, taken = {one.name for _, one in stored}, set[str]()
    for pool, outcome in stored:
        assert outcome.member
        fresh = (
            name for number in count(len(stored)) if (name := member_name(outcome.learner, number)) not in reserved
        )
        name = next(fresh) if outcome.name in taken else outcome.name
        reserved.add(name)
        taken.add(name)
        yield replace(outcome, name=name, member=replace(outcome.member, name=name)), pool, outcome.name


def parts_for(setup: Setup, member: Member, pool: Pool, name: str) -> list[bytes]:
    """Its fold models, told which columns are theirs if the merged table has more."""
    parts, columns = pool.parts(name), [column["name"] for column in pool.details["schema"]["columns"]]
    if not parts or columns == list(setup.dataset.table):
        return parts
    arguments = plugins_of(setup.catalogue, [member]), parts, columns
    try:
        return setup.bench.executor.submit(_narrowed, *arguments, timeout=NARROWING_SECONDS).result()
    except JobError as error:
        raise SearchError(f"{name} of {pool.run} could not be loaded. {error}") from None


def _narrowed(plugins: Sequence[PluginSource], parts: Sequence[bytes], columns: list[str]) -> list[bytes]:
    for source in plugins:
        source.load()
    models = map(FittedLearner.loads, parts)
    return [replace(one, columns=one.columns or columns, view_key=None).dumps() for one in models]


def _splits_of(pool: Pool) -> tuple[str, list[int]]:
    return splits_fingerprint(splits := pool.splits()), [len(split.train) for split in splits]
