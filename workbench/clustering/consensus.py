"""The clustering with the least summed Mirkin distance to many others.

Finding it is NP-hard, so this is a local search from several starts, after Filkov and Skiena 2004.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.api.errors import UserError
from workbench.clustering.partition import Atoms, Partition

MOST_CLUSTERS = 100  # unless more are asked for
MEMBER_STARTS = 4
RANDOM_STARTS = 30
ATOMS_FOR_RANDOM_STARTS = 3000  # over all of them, since such a start moves every atom


@dataclass(frozen=True)
class Consensus:
    labels: np.ndarray  # from 0, largest cluster first
    stability: np.ndarray  # of each row, from 0 to 1
    distance: int

    def clusters(self) -> pd.DataFrame:
        sizes = np.bincount(self.labels)
        stability = np.bincount(self.labels, self.stability) / sizes
        return pd.DataFrame({"cluster": range(len(sizes)), "rows": sizes, "stability": stability})


def find_consensus(members: np.ndarray, count: int | None = None, seed: int = 0) -> Consensus:
    """`members` holds labels, shaped (members, rows). `count` fixes the number of clusters."""
    atoms = Atoms.of(members)
    if count and count > len(atoms.weights):
        raise UserError(
            f"The clusterers tell only {len(atoms.weights):,} groups of rows apart, so they cannot make {count:,}. "
            "Lower --clusters, or name other --clusterers."
        )
    room = min(max(count or 0, MOST_CLUSTERS), len(atoms.weights))
    best = min((_settled(start, count) for start in _starts(atoms, room, count, seed)), key=_rank)
    _, first_rows, labels, sizes = np.unique_all(best.labels[atoms.of_row])
    numbers = np.argsort(np.lexsort([first_rows, -sizes]))
    return Consensus(numbers[labels], _stability(best)[atoms.of_row], best.distance())


def mirkin(one: np.ndarray, other: np.ndarray) -> int:
    """The pairs of rows that are together in one clustering and apart in the other. Labels run from 0."""

    def pairs(labels: np.ndarray) -> int:
        sizes = np.unique(labels, return_counts=True)[1]
        return int((sizes * (sizes - 1)).sum()) // 2

    return pairs(one) + pairs(other) - 2 * pairs(one.astype(np.int64) * (int(other.max()) + 1) + other)


def _starts(atoms: Atoms, room: int, count: int | None, seed: int) -> Iterator[Partition]:
    """The members that are nearest to the rest, and random clusterings where those are cheap."""
    members = [_within(room, labels, atoms.weights) for labels in atoms.columns.T]
    by_distance = {Partition(atoms, labels, room).distance(): labels for labels in members}
    for distance in sorted(by_distance)[:MEMBER_STARTS]:
        yield Partition(atoms, by_distance[distance], room)
    generator = np.random.default_rng(seed)
    size = len(atoms.weights)
    for _ in range(min(RANDOM_STARTS, ATOMS_FOR_RANDOM_STARTS // size)):
        yield Partition(atoms, generator.integers(generator.integers(room) + 1, size=size), room)


def _within(room: int, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Number the clusters by size, and lump the smallest if there is no room for them all."""
    return np.minimum(np.argsort(np.argsort(-np.bincount(labels, weights), kind="stable"))[labels], room - 1)


def _settled(partition: Partition, count: int | None) -> Partition:
    if count:
        while partition.count > count:
            partition.merge()
        while partition.count < count:
            partition.split()
        partition = Partition(partition.atoms, np.unique(partition.labels, return_inverse=True)[1], count)
    partition.descend(keeps_count=bool(count))
    return partition


def _rank(partition: Partition) -> tuple[int, int]:
    return partition.distance(), partition.count


def _stability(partition: Partition) -> np.ndarray:
    """For each atom, the Jaccard index of its cluster and its cluster in a member, averaged over the members."""
    tables = partition.tables
    jaccard = tables / (partition.sizes[:, None] + tables.sum(axis=0) - tables)
    return jaccard[partition.labels[:, None], partition.atoms.columns].mean(axis=1)
