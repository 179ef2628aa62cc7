"""The problem: a typed table, its encoded target, and the splits that every member shares."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from workbench.api.records import Task
from workbench.data.posing.head import Head
from workbench.data.posing.heads import head_of_task
from workbench.data.posing.scaling import Scaling
from workbench.data.posing.splits import INDEPENDENT, RowStructure, Split, make_folds, tested_rows
from workbench.data.posing.truth import Truth
from workbench.data.sampling import Strata
from workbench.data.series.recipe import SeriesRecipe

INNER_FOLDS = 5
LARGE_ROWS = 100_000
LARGE_WORKLOAD = 3_000_000
HOLDOUT = 0.2
SMALL_HOLDOUT = 0.1
ROWS_TO_SPARE = 400_000  # beyond which a small holdout is a sliver


@dataclass(frozen=True)
class Problem:
    table: pd.DataFrame
    y: np.ndarray  # class numbers, or values on the scale that members are fitted on
    task: Task
    splits: list[Split]
    structure: RowStructure = INDEPENDENT
    weights: np.ndarray | None = None  # with a mean of 1
    further_rows: int = 0  # of --test and --evaluate-on, which are predicted within the budget
    target: Head | None = None  # the user's, which a made-up problem does without
    series: SeriesRecipe | None = None  # with the next, of a forecast
    scaling: Scaling | None = None
    fits_for_folds: int = 0  # how many fits on all rows replace the fold models of a chosen member, if any do

    @cached_property
    def head(self) -> Head:
        return self.target or head_of_task(self.task)

    @property
    def strata(self) -> Strata:
        return self.head.strata(self.y)

    @property
    def is_ordered(self) -> bool:
        return self.structure.times is not None

    @property
    def is_large(self) -> bool:
        """Whether members start on samples."""
        return len(self.splits) == 1 and workload(self.task) > LARGE_WORKLOAD

    @property
    def is_refitted(self) -> bool:
        """Whether the chosen members learn again from all rows. A sliver of a large table is not worth that."""
        is_sliver = len(self.y) > ROWS_TO_SPARE and len(self.scored) <= SMALL_HOLDOUT * len(self.y)
        return bool(self.fits_for_folds) if self.has_folds else self.is_ordered or not is_sliver

    @property
    def has_folds(self) -> bool:
        """Whether a member's validation models have seen all rows between them, and so could serve as they are."""
        return len(self.splits) > 1 and not self.is_ordered

    @property
    def models_a_member(self) -> int:
        """How many of its models predict in the finished ensemble."""
        return (self.fits_for_folds or len(self.splits)) if self.has_folds else 1

    @cached_property
    def floor(self) -> float | None:
        """The least that may be predicted."""
        return self.head.floor(self.y, self.task.metric)

    @cached_property
    def scored(self) -> np.ndarray:
        """The rows that get out-of-fold predictions, in the order in which those are stored."""
        return tested_rows(self.splits)

    @cached_property
    def truth(self) -> Truth:
        """The truth of the scored rows."""
        return self.truth_of(self.scored)

    @cached_property
    def scored_splits(self) -> list[Split]:
        """Splits for whatever learns from out-of-fold predictions, as indices among the scored rows.

        In time order the earliest scored rows have nothing before them, so no split tests those.
        """
        if len(self.splits) == 1:
            return self.splits_within(self.scored)
        pairs = [(train[np.isin(train, self.scored)], test) for train, test in self.splits]
        return [Split(self.indices(train), self.indices(test)) for train, test in pairs if len(train)]

    @cached_property
    def units(self) -> np.ndarray:
        """For each scored row, the bundle of rows that it is not independent of."""
        return self.structure[self.scored].units(len(self.scored))

    @cached_property
    def fitted_views(self) -> dict[Any, tuple[Any, Any]]:
        """Room for a worker to keep transformers and their matrices for as long as it keeps the problem."""
        return {}

    def truth_of(self, rows: np.ndarray) -> Truth:
        return Truth(self.head, self.task.metric, self.y, self.weights, self.scaling)[rows]

    def fitting_weights(self, rows: np.ndarray) -> np.ndarray | None:
        truth = self.truth_of(rows)
        return truth.loss.fitting_weights(truth.y, truth.weights)

    def as_stored(self, predictions: np.ndarray) -> np.ndarray:
        """Single precision does for probabilities. Values, such as times in seconds, may need every digit."""
        return predictions.astype(self.head.precision)

    def member_fold(self, scored_fold: int) -> int:
        """The split whose members never saw the rows that this one of the scored splits tests."""
        return max(len(self.splits) - len(self.scored_splits) + scored_fold, 0) if len(self.splits) > 1 else 0

    def splits_within(self, rows: np.ndarray) -> list[Split]:
        """Splits for whatever learns from the target inside these rows, as indices among them. There may be none."""
        first = 1 / (INNER_FOLDS + 1)
        return make_folds(self.strata[rows], INNER_FOLDS, self.task.seed + 1, self.structure[rows], first)

    def with_columns(self, columns: list[str] | None) -> Self:
        if columns is None:
            return self
        monotone = {name: way for name, way in self.task.monotone.items() if name in columns}
        task = replace(self.task, n_columns=len(columns), monotone=monotone)
        return replace(self, table=self.table[columns], task=task)

    def indices(self, rows: np.ndarray) -> np.ndarray:
        """Where these rows stand among the scored ones."""
        return np.searchsorted(self.scored, rows)

    def rows_of(self, rows: np.ndarray) -> pd.DataFrame:
        return self.table.take(rows).reset_index(drop=True)

    def standard_error(self, values: np.ndarray) -> float:
        """The standard error of the mean of one value for each scored row."""
        sums = np.bincount(self.units, values - values.mean())
        return float(np.sqrt((sums**2).sum() * len(sums) / max(len(sums) - 1, 1)) / len(values))


def workload(task: Task) -> float:
    """Estimate how many cells a booster must pass over in a round."""
    return task.n_rows * max(task.n_columns, 30) * max(task.n_classes / 5, 1)


def fingerprint(table: pd.DataFrame, y: np.ndarray) -> str:
    cells = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return hashlib.sha256("\0".join(table.columns).encode() + cells.tobytes() + y.astype("<f8").tobytes()).hexdigest()


def splits_fingerprint(splits: list[Split]) -> str:
    return hashlib.sha256(b"|".join(split.test.astype("<i8").tobytes() for split in splits)).hexdigest()
