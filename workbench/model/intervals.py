"""Prediction intervals: conformal, with residuals scaled by how large a small booster expects them to be.

Papadopoulos, Gammerman and Vovk 2008, "Normalized nonconformity measures for regression conformal prediction".
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench.data.problem import Problem
from workbench.data.truth import Truth
from workbench.model.calibration import calibrate

MOST_ROWS = 8000
MOST_COLUMNS = 60
MOST_SCORES = 2000
COVERAGES = (0.5, 0.8, 0.9, 0.95)
ROUNDS = 40
SETTINGS = {"objective": "gamma", "num_leaves": 6, "min_data_in_leaf": 30, "learning_rate": 0.08, "max_bin": 31}


@dataclass(frozen=True)
class ConformalIntervals:
    booster: str = field(repr=False)
    scores: list[float] = field(repr=False)  # evenly spaced quantiles of the held-out residuals over their scales

    def bounds(self, table: pd.DataFrame, values: np.ndarray, coverage: float) -> np.ndarray:
        """Shaped (2, rows)."""
        scales = self._loaded.predict(_features(table, values), num_threads=1) if len(values) else values
        return values + _reach(np.array(self.scores), coverage)[:, None] * scales

    @cached_property
    def _loaded(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.booster)


def fit_intervals(problem: Problem, predictions: np.ndarray) -> tuple[ConformalIntervals, dict[str, float]]:
    """A worker's job. It also gives, for each promised coverage, the share of held-out rows that were covered."""
    import lightgbm

    truth, generator = problem.truth, np.random.default_rng(problem.task.seed)
    X = _features(problem.table.iloc[problem.scored, :MOST_COLUMNS], predictions[:, 0])
    residuals = truth.y - predictions[:, 0]
    sizes = np.abs(residuals) + 0.02 * np.abs(residuals).mean() + 1e-12

    def fit(indices: np.ndarray) -> Any:
        indices = generator.permutation(indices)[:MOST_ROWS]
        settings = SETTINGS | {"verbosity": -1, "num_threads": 1, "force_col_wise": True}
        data = lightgbm.Dataset(X[indices], sizes[indices], weight=truth.shares[indices], params=settings)
        return lightgbm.train(settings, data, ROUNDS)

    def quantiles(indices: np.ndarray) -> np.ndarray:
        levels = (np.arange(count := min(len(indices), MOST_SCORES)) + 0.5) / count
        if not problem.is_ordered:
            return np.quantile(scores[indices], levels, weights=truth.shares[indices], method="inverted_cdf")
        # A whole period's errors lean one way, and the next may lean the other. So each coverage gets the reach that
        # the worst period needed, to both sides.
        periods = [rows for _, test in problem.scored_splits if len(rows := np.intersect1d(test, indices))]
        reaches = [
            np.quantile(abs(scores[rows]), abs(2 * levels - 1), weights=truth.shares[rows], method="inverted_cdf")
            for rows in periods
        ]
        return np.sign(levels - 0.5) * np.max(reaches, axis=0)

    scores = np.full(len(truth), np.nan)
    for train, test in problem.scored_splits:
        scores[test] = residuals[test] / fit(train).predict(X[test], num_threads=1)
    covered = np.full((len(COVERAGES), len(truth)), np.nan)
    for train, test in problem.scored_splits:
        if len(known := train[~np.isnan(scores[train])]):
            lows, highs = np.transpose([_reach(quantiles(known), coverage) for coverage in COVERAGES])[..., None]
            covered[:, test] = (lows <= scores[test]) & (scores[test] <= highs)
    judged = ~np.isnan(covered[0])
    shares: Any = np.average(covered[:, judged], axis=1, weights=truth.shares[judged]) if judged.any() else []
    booster = fit(np.arange(len(truth))).model_to_string()
    intervals = ConformalIntervals(booster, quantiles(np.flatnonzero(~np.isnan(scores))).tolist())
    return intervals, {f"{coverage:g}": float(share) for coverage, share in zip(COVERAGES, shares, strict=False)}


def quantile_coverage(problem: Problem, predictions: np.ndarray) -> dict[str, float]:
    """A worker's job: by level, the share of held-out rows under that quantile, when other rows have calibrated it."""
    if not problem.is_ordered:  # or it was calibrated by earlier rows already
        predictions, seen = predictions.copy(), predictions
        for train, test in problem.scored_splits:
            calibration = replace(calibrate(problem.truth[train], seen[train]), least=problem.floor)
            predictions[test] = calibration.apply(seen[test])
    tested = np.concatenate([split.test for split in problem.scored_splits])
    return shares_under(problem.truth[tested], predictions[tested])


def shares_under(truth: Truth, quantiles: np.ndarray) -> dict[str, float]:
    """A row that equals its quantile, as zeros may, counts for whichever side brings the share nearer to the level."""
    under, up_to = (truth.shares @ compare(truth.y[:, None], quantiles) for compare in (np.less, np.less_equal))
    shares = np.clip(truth.loss.levels, under / len(truth), up_to / len(truth))
    return {f"{level:g}": float(share) for level, share in zip(truth.loss.levels, shares, strict=True)}


def _reach(scores: np.ndarray, coverage: float) -> np.ndarray:
    """How many scales the interval reaches down and up. It always holds the prediction."""
    outside = max(int((len(scores) + 1) * (1 - coverage) / 2), 1)
    return np.array([min(scores[outside - 1], 0), max(scores[-outside], 0)])


def _features(table: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    def as_number(column: pd.Series) -> Any:
        if column.dtype.kind == "M":
            return (column.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")
        if column.dtype == "category":
            return column.cat.codes
        return column if column.dtype.kind == "f" else column.str.len()

    return np.column_stack([values, *(as_number(column) for _, column in table.iloc[:, :MOST_COLUMNS].items())])
