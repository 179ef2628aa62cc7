"""The probe: would random folds flatter a model of these rows? Its jobs run in workers.

A quick model predicts each row without the rows that are tied to it. If tied rows then err alike, a model that had
seen some of them would score better on the others than it ever will on new rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy

from workbench.data.columns.ranks import ranks_of
from workbench.data.posing.splits import RowStructure, make_folds
from workbench.data.sampling import Strata

MOST_ROWS = 4000
MOST_COLUMNS = 40
MOST_CLASSES = 10
MOST_OF_A_GROUP = 100
FOLDS = 3
SHUFFLES = 300
FLATTERING = 0.04  # the least share of the squared error that counts
NEIGHBOURS_IN_TIME = 6
CLOCKLIKE = 0.99  # the correlation from which a column is just the time again


@dataclass(frozen=True)
class Flattery:
    """These are the shares of the target's variance that the features explain, and that tied rows would add."""

    by_features: float
    by_ties: float

    @property
    def share_of_error(self) -> float:
        return self.by_ties / (1 - self.by_features)


@dataclass(frozen=True)
class Sample:
    """Some of the table's rows, with whole groups among them."""

    rows: np.ndarray
    table: pd.DataFrame
    strata: Strata

    @classmethod
    def of(cls, table: pd.DataFrame, strata: Strata, groups: np.ndarray) -> Self:
        generator = np.random.default_rng(0)
        order = np.lexsort((generator.random(len(strata)), generator.permutation(groups.max() + 1)[groups]))
        if len(strata) > MOST_ROWS:
            places = pd.Series(groups[order]).groupby(groups[order]).cumcount().to_numpy()
            order = order[places < max(MOST_OF_A_GROUP, MOST_ROWS // (groups.max() + 1))]
        rows = np.sort(order[:MOST_ROWS])
        return cls(rows, table.take(rows).reset_index(drop=True), strata[rows])


def probe_groups(table: pd.DataFrame, strata: Strata, groups: np.ndarray) -> Flattery:
    """A worker's job: how much random folds would flatter a model, given these groups."""
    tests = [split.test for split in make_folds(strata, FOLDS, 0, RowStructure(groups))]
    residuals = _residuals(ranks_of(table), _outputs(strata), tests)
    return _flattery(residuals, [groups], np.arange(len(strata)))


def probe_time(table: pd.DataFrame, strata: Strata, times: np.ndarray, subjects: np.ndarray) -> Flattery:
    """A worker's job. Rows of one subject are kept apart anyway, so what they share does not count.

    The model knows the season, which comes round again, but not how late it is.
    """
    lateness = scipy.stats.rankdata(times, "min") - 1
    X = ranks_of(table)
    is_clock = np.abs(_standard(X).T @ _standard(lateness)) > CLOCKLIKE * len(strata)
    X = np.hstack([X[:, ~is_clock], *(_seasons(dates) for _, dates in table.select_dtypes("datetime").items())])
    thirds = lateness * FOLDS // len(strata)
    residuals = _residuals(X, _outputs(strata), [np.flatnonzero(thirds == third) for third in np.unique(thirds)])
    periods = [lateness // size for size in (NEIGHBOURS_IN_TIME, int(np.sqrt(len(strata))))]
    return _flattery(residuals, periods, subjects)


def _outputs(strata: Strata) -> np.ndarray:
    """Ranks for values, so that a few extremes do not decide. A rare class counts as much as a common one."""
    if not strata.are_classes:
        return _standard(scipy.stats.rankdata(strata.y)[:, None])
    classes, sizes = np.unique(strata.y, return_counts=True)
    commonest = classes[np.argsort(-sizes, kind="stable")[: 1 if len(classes) == 2 else MOST_CLASSES]]
    return _standard(strata.y[:, None] == commonest)


def _seasons(dates: pd.Series) -> np.ndarray:
    turns = np.column_stack([dates.dt.hour / 24, dates.dt.weekday / 7, dates.dt.dayofyear / 365.25])
    angles = 2 * np.pi * np.nan_to_num(turns)
    return np.hstack([np.sin(angles), np.cos(angles)]) / 2


def _residuals(X: np.ndarray, outputs: np.ndarray, tests: list[np.ndarray]) -> np.ndarray:
    """The residuals of a line and then trees, each fitted on the rows outside one of the `tests`."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.linear_model import Ridge

    relevance = np.abs(_standard(X).T @ outputs).max(axis=1)
    X = np.column_stack([np.zeros(len(X)), X[:, np.argsort(-relevance, kind="stable")[:MOST_COLUMNS]]])
    residuals = outputs.copy()
    for test in tests:
        train = np.setdiff1d(np.arange(len(X)), test)
        left = outputs
        for model in Ridge(), ExtraTreesRegressor(20, min_samples_leaf=5, max_features=0.5, random_state=0):
            left = left - model.fit(X[train], left[train].squeeze()).predict(X).reshape(left.shape)
        residuals[test] = left[test]
    return residuals if (residuals**2).sum() < (outputs**2).sum() else outputs


def _flattery(residuals: np.ndarray, groupings: list[np.ndarray], own: np.ndarray) -> Flattery:
    """The flattery by the grouping whose rows err most alike, unless it is slight, or shuffled rows match it."""
    error = max(float((residuals**2).mean()), 1e-12)
    generator = np.random.default_rng(0)
    residuals = residuals - residuals.mean(axis=0)
    shares = [0.0]
    for groups in groupings:
        mates = _Mates(groups, own)
        found = mates.correlation(residuals)
        shuffled = (generator.permutation(residuals) for _ in range(SHUFFLES))
        if found > np.sqrt(FLATTERING) and all(mates.correlation(other) < found for other in shuffled):
            shares.append(found**2)
    return Flattery(1 - error, max(shares) * error)


class _Mates:
    """For each row, the others in its group, less those that share its `own` number."""

    def __init__(self, groups: np.ndarray, own: np.ndarray) -> None:
        self._groups = _membership(groups)
        self._own = _membership(groups * (own.max() + 1) + own)
        self._counts = self._sums(np.ones((len(groups), 1)))

    def correlation(self, residuals: np.ndarray) -> float:
        """Correlate a row's residual with the mean of its mates', which is shrunk where they are few."""
        means = self._sums(residuals) / (self._counts + 1)
        return float(np.vdot(means, residuals) / (np.linalg.norm(means) * np.linalg.norm(residuals) + 1e-12))

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return self._groups @ (self._groups.T @ values) - self._own @ (self._own.T @ values)


def _membership(groups: np.ndarray) -> "scipy.sparse.csr_array":
    numbers = np.unique(groups, return_inverse=True)[1]
    return scipy.sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), numbers)))


def _standard(values: np.ndarray) -> np.ndarray:
    spreads = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spreads > 1e-12, spreads, 1)
