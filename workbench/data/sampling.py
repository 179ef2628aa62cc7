"""Looking at fewer than all rows. Never take every nth one: files often repeat with a period."""

import numpy as np
import pandas as pd


def sample(count: int, most: int) -> np.ndarray:
    """Up to `most` of the numbers below `count`, in random order."""
    return np.random.default_rng(0).choice(count, min(count, most), replace=False)


def some_of(cells: pd.Series, most: int) -> pd.Series:
    return cells if len(cells) <= most else cells.iloc[np.sort(sample(len(cells), most))]


def stratified_sample(y: np.ndarray, most: int) -> np.ndarray:
    """About `most` rows, in order, with a like share of every class or range of values. No class is left out."""
    if len(y) <= most:
        return np.arange(len(y))
    order = np.lexsort((np.random.default_rng(0).random(len(y)), y))
    ranks = ((np.arange(most) + 0.5) * len(y) / most).astype(int)
    firsts = ranks if y.dtype.kind == "f" else np.unique(y[order], return_index=True)[1]
    return np.sort(order[np.union1d(ranks, firsts)])
