"""A candidate consensus, held as its contingency tables with the members, and the steps that improve it.

Its summed Mirkin distance is the number of pairs that the members join, plus a cost for each pair that it joins
itself: the members that part that pair, less those that join it. All of it is counted from the tables.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

MOST_CELLS = 2_000_000  # of the costs that are weighed at once
LEAST_GAIN = 1e-4  # of the distance; among rows with no structure, smaller gains go on for hundreds of rounds


@dataclass(frozen=True)
class Atoms:
    """The groups of rows that no member parts. Each moves as one."""

    columns: np.ndarray  # (atoms, members): each one's cluster in each member, numbered across all members
    weights: np.ndarray  # their numbers of rows
    of_row: np.ndarray
    one_hot: csr_array

    @classmethod
    def of(cls, members: np.ndarray) -> Self:
        """Find the atoms of labels that are shaped (members, rows)."""
        codes = np.column_stack([np.unique(one, return_inverse=True)[1].astype(np.int32) for one in members])
        codes, of_row, weights = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
        widths = codes.max(axis=0) + 1
        columns = codes + (np.cumsum(widths) - widths).astype(np.int32)
        starts = np.arange(0, columns.size + 1, len(members))
        return cls(columns, weights, of_row.ravel(), csr_array((np.ones(columns.size), columns.ravel(), starts)))


class Partition:
    """Counts are floats for speed, but always whole, so that comparisons are exact."""

    def __init__(self, atoms: Atoms, labels: np.ndarray, room: int) -> None:
        """It can have up to `room` clusters."""
        self.atoms = atoms
        self.labels = labels.copy()
        self.n_members = atoms.columns.shape[1]
        weighted = csr_array((atoms.weights, (labels, np.arange(len(labels)))), shape=(room, len(labels)))
        self.tables = (weighted @ atoms.one_hot).toarray()  # side by side, with a row for each cluster
        self.sizes = np.bincount(labels, atoms.weights, room)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.sizes))

    def distance(self) -> int:
        """Count the pairs of rows that are together here and apart in a member, or the reverse, over all members."""
        ours, theirs, both = self.sizes**2, self.tables.sum(axis=0) ** 2, self.tables**2
        return round((self.n_members * ours.sum() + theirs.sum()) / 2 - both.sum())

    def descend(self, *, keeps_count: bool) -> None:
        """Move atoms and merge clusters, until a round of that gains next to nothing."""
        before, now = np.inf, self.distance()
        while before - now > LEAST_GAIN * now:
            self._sweep(keeps_count)
            while not keeps_count and self.merge(only_for_gain=True):
                pass
            before, now = now, self.distance()

    def merge(self, *, only_for_gain: bool = False) -> bool:
        """Join the two clusters that cost least to join."""
        used = np.flatnonzero(self.sizes)
        costs = self.n_members * np.outer(self.sizes[used], self.sizes[used])
        costs -= 2 * self.tables[used] @ self.tables[used].T
        np.fill_diagonal(costs, np.inf)
        if only_for_gain and costs.min() > 0:  # of two equal answers, that with fewer clusters is the simpler
            return False
        kept, gone = used[list(np.unravel_index(costs.argmin(), costs.shape))]
        self.labels[self.labels == gone] = kept
        for counts in (self.tables, self.sizes):
            counts[kept] += counts[gone]
            counts[gone] = 0
        return True

    def split(self) -> None:
        """Start a new cluster with the atom that loses least by leaving its own."""
        weights = self.atoms.weights
        agreements = self.tables[self.labels[:, None], self.atoms.columns].sum(axis=1)
        gains = weights * (self.n_members * (self.sizes[self.labels] + weights) - 2 * agreements)
        self._move(int(np.where(self.sizes[self.labels] > weights, gains, -np.inf).argmax()), int(self.sizes.argmin()))

    def _sweep(self, keeps_count: bool) -> None:
        for atom in self._restless():
            own = self.labels[atom]
            weight = self.atoms.weights[atom]
            costs = self.n_members * self.sizes - 2 * self.tables[:, self.atoms.columns[atom]].sum(axis=1)
            costs[own] += self.n_members * weight  # it makes no pair with itself
            if costs.min() < costs[own] and not (keeps_count and self.sizes[own] == weight):
                self._move(atom, int(costs.argmin()))

    def _restless(self) -> np.ndarray:
        """The atoms that would gain by moving, found all at once so that only those are visited."""
        open_ = np.append(np.flatnonzero(self.sizes), np.flatnonzero(self.sizes == 0)[:1])
        tables = self.tables[open_].T.copy()
        index = np.zeros(len(self.sizes), int)
        index[open_] = np.arange(len(open_))
        step = max(MOST_CELLS // len(open_), 1)
        found = []
        for start in range(0, len(self.labels), step):
            some = slice(start, start + step)
            costs = self.n_members * self.sizes[open_] - 2 * (self.atoms.one_hot[some] @ tables)
            own = np.arange(len(costs)), index[self.labels[some]]
            costs[own] += self.n_members * self.atoms.weights[some]
            found.append(start + np.flatnonzero(costs.min(axis=1) < costs[own]))
        return np.concatenate(found)

    def _move(self, atom: int, cluster: int) -> None:
        columns = self.atoms.columns[atom]
        weight = self.atoms.weights[atom]
        for changed, change in ((self.labels[atom], -weight), (cluster, weight)):
            self.tables[changed, columns] += change
            self.sizes[changed] += change
        self.labels[atom] = cluster
