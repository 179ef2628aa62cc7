"""Looking at fewer than all rows. Never take every nth one: files often repeat with a period."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


def sample(count: int, most: int) -> np.ndarray:
    """Up to `most` of the numbers below `count`, in random order."""
    return np.random.default_rng(0).choice(count, min(count, most), replace=False)


def some_of(cells: pd.Series, most: int) -> pd.Series:
    return cells if len(cells) <= most else cells.iloc[np.sort(sample(len(cells), most))]


@dataclass(frozen=True)
class Strata:
    """What splits and samples keep in balance: each row's class, or else a value whose every range counts."""

    y: np.ndarray
    are_classes: bool

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> "Strata":
        return Strata(self.y[rows], self.are_classes)

    def sorted_rows(self, generator: np.random.Generator) -> np.ndarray:
        """The rows in the order of their strata, with ties broken at random."""
        return np.lexsort((generator.random(len(self)), self.y))

    def sample(self, most: int) -> np.ndarray:
        """About `most` rows, in order, with a like share of every class or range of values. No class is left out."""
        if len(self) <= most:
            return np.arange(len(self))
        order = self.sorted_rows(np.random.default_rng(0))
        ranks = ((np.arange(most) + 0.5) * len(self) / most).astype(int)
        if self.are_classes:
            firsts = np.unique(self.y[order], return_index=True)[1]
            ranks = np.union1d(ranks, firsts)
        return np.sort(order[ranks])
