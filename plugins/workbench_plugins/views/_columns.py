"""What the bundled views share: dates as numbers, and statistics of the target by value."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from workbench import Columns
from workbench_plugins.learners._estimator import Caching
from workbench_plugins.learners._lookup import looked_up, places_among
from workbench_plugins.views._lesson import Lesson

MOST_ENCODED_CLASSES = 8
PRIOR_ROWS = 10.0
HOUR = 3.6e9  # microseconds
DATE_PARTS = ("", " (month)", " (day)", " (dayofweek)", " (hour)")


def date_features(microseconds: np.ndarray) -> np.ndarray:
    """The days since 1970, and the calendar's parts (Hinnant, "chrono-compatible low-level date algorithms")."""
    days = microseconds / (24 * HOUR)
    whole = np.floor(days)
    hour = np.floor(microseconds / HOUR)
    day = (whole + 719_468) % 146_097  # of a cycle of 400 years that start in March
    year = np.floor((day - np.floor(day / 1460) + np.floor(day / 36_524) - np.floor(day / 146_096)) / 365)
    day = day - (365 * year + np.floor(year / 4) - np.floor(year / 100))
    month = np.floor((5 * day + 2) / 153)
    calendar = [(month + 2) % 12 + 1, day - np.floor((153 * month + 2) / 5) + 1]
    return np.column_stack([days, *calendar, (whole + 3) % 7, hour % 24])


def date_names(name: str) -> list[str]:
    return [f"{name}{part}" for part in DATE_PARTS]


def blurred(knots: np.ndarray) -> np.ndarray:
    """Rising knots, each rounded to a sixteenth or so of the gap to its neighbour, so that it is no copy of a cell."""
    if len(knots) < 2:
        return knots
    gaps = np.pad(np.diff(knots), 1, constant_values=np.inf)
    steps = 2 ** np.floor(np.log2(np.minimum(gaps[:-1], gaps[1:])) - 4)
    return np.round(knots / steps) * steps


def keys_of(table: Columns) -> np.ndarray:
    """The categories' codes side by side, with -1 for a missing one."""
    codes = table.take(table.kinds == "category").values
    return np.where(np.isnan(codes), -1, codes)


def encoded_names(encoded: np.ndarray) -> list[str]:
    return [f"encoded {place}" for place in range(encoded.shape[1])]


def codes_of(table: pd.DataFrame) -> list[np.ndarray]:
    """Each category's codes, with -1 for a missing one."""
    return [column.array.codes for _, column in table.select_dtypes("category").items()]


class TargetMeans(Caching):
    """For each column of keys: the target's mean at each value, shrunk to its overall mean, and the log count.

    Micci-Barreca 2001. Unlike scikit-learn's TargetEncoder, it gives counts, and a bounded width for many classes.
    """

    dtype: type = float

    def __init__(self, dtype: type) -> None:
        self.dtype = dtype

    def fit_transform(self, keys: Sequence[np.ndarray], lesson: Lesson) -> np.ndarray:
        """Training rows are encoded out of fold, or they would give their own target away."""
        self.values_: list[np.ndarray] = []
        self.tables_: list[np.ndarray] = []
        if not keys:
            return np.empty((len(lesson.y), 0), self.dtype)
        targets = lesson.targets(MOST_ENCODED_CLASSES)
        untested = lesson.untested()
        columns = []
        for key in keys:
            codes, values = pd.factorize(key, sort=True, use_na_sentinel=False)
            columns.append(codes.astype(np.min_scalar_type(len(values))))
            self.values_.append(values)
            self.tables_.append(_statistics(codes, targets, lesson.weights, len(values)).astype(self.dtype))
        encoded = np.empty((len(keys), targets.shape[1] + 1, len(targets)), self.dtype)
        if len(untested):
            encoded[:, :, untested] = np.append(lesson.prior(targets, untested), 0)[:, None]
        for train, test in lesson.cv:
            known = targets[train]
            weights = lesson.weights_of(train)
            for block, codes, whole in zip(encoded, columns, self.tables_, strict=True):
                table = _statistics(codes[train], known, weights, len(whole) - 1)
                if not len(untested):  # counts tell nothing of the target, but in time order they would look ahead
                    table[:, -1] = whole[:, -1]
                block[:, test] = table[codes[test]].T
        return encoded.reshape(-1, len(targets)).T

    def transform(self, keys: np.ndarray) -> np.ndarray:
        """`keys` has a column for each. A fraction also matches a value that it is a rounding of, as by a file."""
        if not self.values_:
            return keys.astype(self.dtype)
        knots, blanks, values, table = self._end_to_end
        above = places_among(knots, keys) + blanks + 1
        slack = np.where(keys > np.floor(keys), 1e-10 + 1e-7 * np.abs(keys), 0)
        places = np.where(np.isnan(keys), blanks, len(table) - 1 - np.arange(len(knots))[::-1])
        for near in (above - 1, above):
            places = np.where(np.abs(looked_up(values, near) - keys) <= slack, near, places)
        return looked_up(table, places).reshape(keys.shape[0], len(knots) * table.shape[1])

    @cached_property
    def _end_to_end(self) -> tuple[list[np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
        """Each key's values, and the place of its blank, which they follow in the values and statistics of all.

        The statistics end with each key's row for unseen values.
        """
        knots = [values[~np.isnan(values)].astype(float) for values in self.values_]
        tables = [
            np.vstack([table[len(own)], table[: len(own)]]) for own, table in zip(knots, self.tables_, strict=True)
        ]
        values = np.concatenate([*(np.append(np.nan, own) for own in knots), [np.nan]])
        blanks = np.cumsum([0, *map(len, tables[:-1])])
        return knots, blanks, values, np.vstack([*tables, *(table[-1] for table in self.tables_)])


def _statistics(codes: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, size: int) -> np.ndarray:
    codes = codes.astype(np.intp, copy=False)
    counts = np.bincount(codes, weights, size + 1)
    sums = [
        np.bincount(codes, target if weights is None else target * weights, size + 1)
        + PRIOR_ROWS * np.average(target, weights=weights)
        for target in targets.T
    ]
    return np.column_stack([*(total / (counts + PRIOR_ROWS) for total in sums), np.log(np.maximum(counts, 1))])
