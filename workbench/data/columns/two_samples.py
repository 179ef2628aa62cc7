"""Whether two samples fill the same bins in the same shares."""

import numpy as np
import scipy

AMPLE = 8  # rows expected in every bin, for the chi-squared distribution to hold
DEALS = 2000


def distance(old: np.ndarray, new: np.ndarray) -> float:
    """The share of rows that would have to move to another bin."""
    return float(np.abs(old / old.sum() - new / new.sum()).sum() / 2)


def p_value(old: np.ndarray, new: np.ndarray, noise: float = 0.0) -> float:
    """A G-test of these counts. `noise` is any further variance of the old ones, as a multiple of a sample's.

    Where bins are thin, the rows are dealt out again at random, and ties count half (Lancaster 1961).
    """
    if noise:  # it is as if the new rows were fewer
        new = np.diff(np.rint(new.cumsum() / (1 + noise * new.sum() / max(old.sum(), 1))), prepend=0).astype(int)
    is_used = old + new > 0
    old, new = old[is_used], new[is_used]
    if len(old) < 2 or not old.any() or not new.any():
        return 1.0
    totals = old + new
    fewer = min(old, new, key=np.sum)
    statistic = _statistic(fewer, totals)
    freedom = len(totals) - 1
    if totals.min() * fewer.sum() / totals.sum() >= AMPLE:
        return float(scipy.special.chdtrc(freedom, statistic))
    deals = np.random.default_rng(0).multivariate_hypergeometric(totals, fewer.sum(), DEALS)
    by_chance = _statistic(deals, totals)
    is_tied = np.isclose(by_chance, statistic)
    hits = ((by_chance > statistic) & ~is_tied).sum() + is_tied.sum() / 2
    if hits >= 1:
        return float(hits / DEALS)
    # Too rare to count. Thin bins can raise the statistic's mean, which Bartlett's correction undoes.
    tail = scipy.special.chdtrc(freedom, statistic / max(by_chance.mean() / freedom, 1))
    return float(min(tail, 1 / DEALS))


def combined(first: float, second: float) -> float:
    """Combine two independent p-values by Fisher's method. A test with nothing to compare gave 1, and has no part."""
    if 1.0 in (first, second):
        return min(first, second)
    product = first * second
    return float(product - scipy.special.xlogy(product, product))


def _statistic(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """G, for one sample's counts along the last axis."""
    expected = totals * counts.sum(axis=-1, keepdims=True) / totals.sum()
    terms = scipy.special.rel_entr(counts, expected) + scipy.special.rel_entr(totals - counts, totals - expected)
    return np.maximum(2 * terms.sum(axis=-1), 0)


def design_effect(values: np.ndarray, groups: np.ndarray) -> float:
    """How many times more the means of these columns vary than if the rows of a group were independent (Kish 1965)."""
    centred = values - values.mean(axis=0)
    sums = np.column_stack([np.bincount(groups, column) for column in centred.T])
    return max(float((sums**2).sum() / max((centred**2).sum(), 1e-300)), 1.0)


def for_tied_rows(independent: float, bins: int, effect: float) -> float:
    """Correct a p-value that took the rows to be `independent` by their design effect (Rao and Scott 1981)."""
    if effect == 1 or bins < 2:
        return independent
    return float(scipy.special.chdtrc(bins - 1, scipy.special.chdtri(bins - 1, independent) / effect))
