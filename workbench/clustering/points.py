"""A typed table as points, between which distance means something."""

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize

MOST_LEVELS = 32  # of a category; the rarer ones count as one
TOPICS = 16  # of a text
WORD_SLOTS = 2**14
MOST_DIMENSIONS = 50
LARGEST_VALUE = 6.0  # standard deviations
BANDS = (2, 3, 4)
JUDGED_VALUES = 500
MOST_TIED = 0.1
MOST_STRETCH = 3.0


def as_points(table: pd.DataFrame) -> np.ndarray:
    """Numbers and dates are standardised, two levels of a category lie 1 apart, and a text lies near its like."""
    points = np.hstack([_coordinates(column) for _, column in table.items()], dtype=np.float32)
    if min(points.shape) > MOST_DIMENSIONS:
        points = PCA(MOST_DIMENSIONS, copy=False, random_state=0).fit_transform(points)
    return points.astype(float)


def _coordinates(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.nunique() < 2:
        return _levels(column)
    if pd.api.types.is_string_dtype(column):
        return _topics(column)
    if column.dtype.kind == "M":
        column = (column - column.min()).dt.total_seconds()
    values = column.fillna(column.median()).to_numpy(float)
    if column.nunique() == 2:
        return (values == values.max())[:, None]
    values = _standardised(values)
    return (values * _stretch(values))[:, None]


def _levels(column: pd.Series) -> np.ndarray:
    codes = column.factorize()[0]  # a blank is one more level
    commonest = pd.Series(codes).value_counts().index[:MOST_LEVELS].to_numpy()
    return (codes[:, None] == commonest) * np.float32(0.5**0.5)


def _topics(column: pd.Series) -> np.ndarray:
    words = HashingVectorizer(n_features=WORD_SLOTS, alternate_sign=False, norm=None).transform(column.fillna(""))
    with np.errstate(invalid="ignore", divide="ignore"):  # there may be no words at all
        return normalize(TruncatedSVD(TOPICS, random_state=0).fit_transform(TfidfTransformer().fit_transform(words)))


def _standardised(values: np.ndarray) -> np.ndarray:
    low, high = np.quantile(values, 0.01, method="higher"), np.quantile(values, 0.99, method="lower")
    if high > low:  # or one wild value would squeeze all the others together
        values = np.clip(values, 2 * low - high, 2 * high - low)
    return np.clip((values - values.mean()) / (values.std() or 1), -LARGEST_VALUE, LARGEST_VALUE)


def _stretch(values: np.ndarray) -> float:
    """Standardising squeezes a column whose values fall into bands, which is just the kind that shows clusters.

    Cut in k parts, an even spread keeps 1/k of its deviation within them. A column that keeps less is stretched.
    """
    sample = np.quantile(values, np.linspace(0, 1, min(len(values), JUDGED_VALUES)), method="nearest")[:, None]
    if np.unique_counts(sample).counts.max() > MOST_TIED * len(sample):  # codes and counts have bands by nature
        return 1.0
    kept = [count * (KMeans(count, random_state=0).fit(sample).inertia_ / len(sample)) ** 0.5 for count in BANDS]
    return float(np.clip(sample.std() / min(kept), 1, MOST_STRETCH))
