"""What the bundled views share: dates as numbers, and statistics of the target by value."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from workbench_plugins.views._lesson import Lesson

MOST_ENCODED_CLASSES = 8
PRIOR_ROWS = 10.0
DATE_PARTS = ("", " (month)", " (day)", " (dayofweek)", " (hour)")


def date_features(column: pd.Series) -> pd.DataFrame:
    """The days since 1970, under the column's own name, and its calendar parts."""
    times = column.to_numpy()
    years, months, days, hours = (times.astype(f"datetime64[{unit}]") for unit in "YMDh")
    day = np.timedelta64(1, "D")
    parts = [
        (times - np.datetime64(0, "D")) / day,
        (months - years) / np.timedelta64(1, "M") + 1,
        (days - months) / day + 1,
        (days - np.datetime64("1970-01-05")) / day % 7,  # a Monday
        (hours - days) / np.timedelta64(1, "h"),
    ]
    return pd.DataFrame(np.array(parts).T, column.index, [f"{column.name}{part}" for part in DATE_PARTS], copy=False)


def codes_of(table: pd.DataFrame) -> list[np.ndarray]:
    """Each category's codes, with -1 for a missing one."""
    return [column.array.codes for _, column in table.select_dtypes("category").items()]


class TargetMeans:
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
        targets, untested, columns = lesson.targets(MOST_ENCODED_CLASSES), lesson.untested(), []
        for key in keys:
            codes, values = pd.factorize(key, sort=True, use_na_sentinel=False)
            columns.append(codes.astype(np.min_scalar_type(len(values))))
            self.values_.append(values)
            self.tables_.append(_statistics(codes, targets, lesson.weights, len(values)).astype(self.dtype))
        encoded = np.empty((len(keys), targets.shape[1] + 1, len(targets)), self.dtype)
        if len(untested):
            encoded[:, :, untested] = np.append(lesson.prior(targets, untested), 0)[:, None]
        for train, test in lesson.cv:
            known, weights = targets[train], lesson.weights_of(train)
            for block, codes, whole in zip(encoded, columns, self.tables_, strict=True):
                table = _statistics(codes[train], known, weights, len(whole) - 1)
                if not len(untested):  # counts tell nothing of the target, but in time order they would look ahead
                    table[:, -1] = whole[:, -1]
                block[:, test] = table[codes[test]].T
        return encoded.reshape(-1, len(targets)).T

    def transform(self, keys: Sequence[np.ndarray], rows: int) -> np.ndarray:
        blocks: list[np.ndarray] = [np.empty((0, rows), self.dtype)]
        for key, values, table in zip(keys, self.values_, self.tables_, strict=True):
            places = np.minimum(np.searchsorted(values, key), len(values) - 1)
            is_known = (values[places] == key) | (np.isnan(key) & np.isnan(values[-1]))
            for near in (places, np.maximum(places - 1, 0)) if key.dtype.kind == "f" and not is_known.all() else ():
                is_rounded = ~is_known & (key % 1 > 0) & np.isclose(values[near], key, 1e-7, 1e-10)  # as by a file
                places, is_known = np.where(is_rounded, near, places), is_known | is_rounded
            blocks.append(table[np.where(is_known, places, -1)].T)  # the last row is for unseen values
        return np.vstack(blocks).T


def _statistics(codes: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, size: int) -> np.ndarray:
    codes = codes.astype(np.intp, copy=False)
    counts = np.bincount(codes, weights, size + 1)
    sums = [
        np.bincount(codes, target if weights is None else target * weights, size + 1)
        + PRIOR_ROWS * np.average(target, weights=weights)
        for target in targets.T
    ]
    return np.column_stack([*(total / (counts + PRIOR_ROWS) for total in sums), np.log(np.maximum(counts, 1))])
