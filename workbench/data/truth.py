"""What predictions are judged against: some rows' targets, with their weights and the metric."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.api.losses import row_losses, solve_weights
from workbench.api.records import Metric


@dataclass(frozen=True)
class Truth:
    metric: Metric
    y: np.ndarray  # class numbers, or values on the scale that members are fitted on
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> "Truth":
        return Truth(self.metric, self.y[rows], None if self.weights is None else self.weights[rows])

    @property
    def loss(self) -> str:
        return self.metric.loss if self.y.dtype.kind == "f" else "log_loss"

    @property
    def shares(self) -> np.ndarray:
        """The weights, with a mean of 1."""
        return np.ones(len(self.y)) if self.weights is None else self.weights / self.weights.mean()

    def row_losses(self, predictions: np.ndarray) -> np.ndarray:
        """Each row's loss times its share, so that their plain mean is the weighted one."""
        losses = row_losses(self.loss, self.y, predictions)
        return losses if self.weights is None else losses * self.shares

    def mean_loss(self, predictions: np.ndarray) -> float:
        return float(self.row_losses(predictions).mean())

    def solve(self, members: np.ndarray) -> np.ndarray:
        """The weights of the members' best average."""
        return solve_weights(self.loss, self.y, members, self.weights)

    def best_average(self, members: np.ndarray) -> np.ndarray:
        return np.tensordot(self.solve(members), members, axes=1)
