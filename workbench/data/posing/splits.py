"""Splits: lists of training and test rows, which keep groups whole and the future out of the past."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.data.sampling import Strata

USUAL_FOLDS = 5
FIRST_SHARE = 0.5  # of the rows in time order, which are only ever trained on
TIME_BLOCKS = 40


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class RowStructure:
    """What makes rows depend on each other."""

    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    gap: float = 0.0  # training ends more than this before testing starts

    def __getitem__(self, rows: np.ndarray) -> "RowStructure":
        groups, times = (None if values is None else values[rows] for values in (self.groups, self.times))
        return RowStructure(groups, times, self.gap)

    def units(self, rows: int) -> np.ndarray:
        """For each row, the number of the bundle that it must be resampled with."""
        if self.times is not None:
            starts = _cuts(self.times, np.arange(TIME_BLOCKS) / TIME_BLOCKS)
            blocks = _numbered(np.searchsorted(starts, self.times, "right"))
            if self.groups is None or blocks.max() < _numbered(self.groups).max():
                return blocks
        return np.arange(rows) if self.groups is None else _numbered(self.groups)


INDEPENDENT = RowStructure()


def tested_rows(splits: Sequence[Split]) -> np.ndarray:
    """The rows that any split tests, in rising order, as out-of-fold predictions are stored."""
    return np.sort(np.concatenate([split.test for split in splits]))


def make_folds(
    strata: Strata, count: int, seed: int, structure: RowStructure = INDEPENDENT, first: float = FIRST_SHARE
) -> list[Split]:
    """Up to `count` folds: groups or times may allow fewer. In time order, tests start after the `first` share."""
    generator = np.random.default_rng(seed)
    if structure.times is not None:
        return _forward(structure, np.linspace(first, 1, count + 1)[:-1], generator)
    return from_fold_numbers(_dealt(strata, structure, count, generator))


def halved_folds(strata: Strata, count: int, seed: int, structure: RowStructure = INDEPENDENT) -> list[Split]:
    """Twice as many folds of rows that have no times: the two halves of each that `make_folds` gives."""
    generator = np.random.default_rng(seed)
    fold_of = _dealt(strata, structure, count, generator)
    for rows in [fold_of == fold for fold in range(count)]:
        fold_of[rows] += count * _dealt(strata[rows], structure[rows], 2, generator)
    return from_fold_numbers(fold_of)


def make_holdout(strata: Strata, share: float, seed: int, structure: RowStructure = INDEPENDENT) -> list[Split]:
    """Return one split, if one is possible. It tests this share of every class, of the groups, or at the end."""
    generator = np.random.default_rng(seed)
    if structure.times is not None:
        return _forward(structure, np.array([1 - share]), generator)
    is_test = np.zeros(len(strata), bool)
    if structure.groups is None:
        order = strata.sorted_rows(generator)
        if not strata.are_classes:
            order = _shuffled_in_runs(order, 2 * math.ceil(1 / share), generator)
        is_test[order] = np.diff(np.floor(np.arange(len(strata) + 1) * share)) > 0
    else:
        groups = _numbered(structure.groups)
        shuffled = generator.permutation(groups.max() + 1)[groups]
        is_test = shuffled <= np.abs(np.bincount(shuffled).cumsum() - share * len(strata)).argmin()
    return [Split(np.flatnonzero(~is_test), np.flatnonzero(is_test))] if 0 < is_test.sum() < len(strata) else []


def enclosing(finer: list[Split], coarser: list[Split]) -> list[int] | None:
    """For each finer split, the coarser one that tests all its rows. None unless the two are equal or nested."""
    places = [
        next((place for place, other in enumerate(coarser) if np.isin(split.test, other.test).all()), -1)
        for split in finer
    ]
    if -1 in places or sum(len(one.test) for one in finer) != sum(len(one.test) for one in coarser):
        return None
    # Time order with another gap has the same test rows, but leaves out others.
    sizes = [
        [len(one.train) + len(one.test) for one in (split, coarser[at])]
        for split, at in zip(finer, places, strict=True)
    ]
    return places if all(own == other for own, other in sizes) else None


def from_fold_numbers(fold_of: np.ndarray) -> list[Split]:
    folds = np.unique(fold_of)
    return [Split(np.flatnonzero(fold_of != one), np.flatnonzero(fold_of == one)) for one in folds if len(folds) > 1]


def _dealt(strata: Strata, structure: RowStructure, count: int, generator: np.random.Generator) -> np.ndarray:
    """Each row's fold."""
    if structure.groups is None:
        return _stratified(strata, count, generator)
    return _grouped(strata, structure.groups, count, generator)


def _stratified(strata: Strata, count: int, generator: np.random.Generator) -> np.ndarray:
    """Each fold gets a like share of every class, or of every range of values."""
    count = min(count, len(strata))
    order = strata.sorted_rows(generator)
    # Deal the sorted rows like cards, shuffling each round so that no fold always gets the largest.
    rounds = generator.permuted(np.tile(np.arange(count), (len(strata) // count + 1, 1)), axis=1)
    fold_of = np.empty(len(strata), int)
    fold_of[order] = np.arange(len(strata)) % count if strata.are_classes else rounds.ravel()[: len(strata)]
    return fold_of


def _grouped(strata: Strata, groups: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """Each group goes to the emptiest fold: the large ones first, and those of like size in the order of their mean."""
    groups = _numbered(groups)
    sizes = np.bincount(groups)
    order = np.lexsort((generator.random(len(sizes)), np.bincount(groups, strata.y) / sizes, -np.log2(sizes).round()))
    order = _shuffled_in_runs(order, count, generator)
    loads = [(0, fold) for fold in range(count)]
    fold_of = np.empty(len(sizes), int)
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        load, fold_of[group] = loads[0]
        heapq.heapreplace(loads, (load + size, loads[0][1]))
    return fold_of[groups]


def _shuffled_in_runs(order: np.ndarray, size: int, generator: np.random.Generator) -> np.ndarray:
    """Values that all differ have only one order, which would give every seed the same splits."""
    return order[np.lexsort((generator.random(len(order)), np.arange(len(order)) // size))]


def _forward(structure: RowStructure, shares: np.ndarray, generator: np.random.Generator) -> list[Split]:
    """Periods that start at these shares of the rows. A period that scores a group does not train on its past."""
    times = structure.times
    assert times is not None
    starts = np.unique(_cuts(times, shares))
    periods = np.searchsorted(starts, times, "right")  # 0 is never scored
    turns = periods if structure.groups is None else _turns(structure.groups, periods, generator)
    splits = [
        Split(
            np.flatnonzero((times < start - structure.gap) & (turns != period)),
            np.flatnonzero((periods == period) & (turns == period)),
        )
        for period, start in enumerate(starts, 1)
    ]
    return [split for split in splits if len(split.train) and len(split.test)]


def _turns(groups: np.ndarray, periods: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """For each row, the one period in which its group is scored. Groups take turns among those that they live in."""
    groups = _numbered(groups)
    owners, lived = np.unique([groups, periods], axis=1)
    firsts, counts = np.unique(owners, return_index=True, return_counts=True)[1:]
    return lived[firsts + generator.permutation(len(counts)) % counts][groups]


def _cuts(times: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Times that rows have, so that equal times fall on one side."""
    return np.sort(times)[np.minimum((shares * len(times)).round().astype(int), len(times) - 1)]


def _numbered(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]
