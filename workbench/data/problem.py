"""The problem: a typed table, its encoded target, and the splits that every member shares."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench.api.records import Task
from workbench.data.splits import Split, make_folds

INNER_FOLDS = 5


@dataclass(frozen=True)
class Problem:
    table: pd.DataFrame
    y: np.ndarray  # class numbers, or values on the scale that members are fitted on
    task: Task
    splits: list[Split]

    @cached_property
    def scored(self) -> np.ndarray:
        """The rows that get out-of-fold predictions, in the order in which those are stored."""
        return np.sort(np.concatenate([split.test for split in self.splits]))

    @cached_property
    def scored_y(self) -> np.ndarray:
        return self.y[self.scored]

    @cached_property
    def scored_splits(self) -> list[Split]:
        """Splits for whatever learns from out-of-fold predictions, as places among the scored rows."""
        return self.splits if len(self.splits) > 1 else self.splits_within(self.scored)

    @cached_property
    def fitted_views(self) -> dict[Any, tuple[Any, Any]]:
        """Room for a worker to keep transformers and their matrices for as long as it keeps the problem."""
        return {}

    def splits_within(self, rows: np.ndarray) -> list[Split]:
        """Splits for whatever learns from the target inside these rows, as places among them."""
        return make_folds(self.y[rows], INNER_FOLDS, self.task.seed + 1)

    def with_columns(self, columns: list[str] | None) -> "Problem":
        if columns is None:
            return self
        return replace(self, table=self.table[columns], task=replace(self.task, n_columns=len(columns)))

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Where these rows stand among the scored ones."""
        return np.searchsorted(self.scored, rows)

    def fingerprints(self) -> dict[str, str]:
        cells = pd.util.hash_pandas_object(self.table, index=False).to_numpy()
        tests = b"|".join(split.test.astype("<i8").tobytes() for split in self.splits)
        data = "\0".join(self.table.columns).encode() + cells.tobytes() + self.y.astype("<f8").tobytes()
        return {"data": hashlib.sha256(data).hexdigest(), "splits": hashlib.sha256(tests).hexdigest()}
