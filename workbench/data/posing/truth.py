"""What predictions are judged against: some rows' targets, with their weights and the metric."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.api.losses import LogLoss, Loss, get_loss, row_losses, shares_of, solve_weights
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
    def loss(self) -> Loss:
        return get_loss(self.metric.loss if self.y.dtype.kind == "f" else LogLoss.name)

    @property
    def shares(self) -> np.ndarray:
        return shares_of(self.y, self.weights)

    def row_losses(self, predictions: np.ndarray) -> np.ndarray:
        """Each row's loss times its share, so that their plain mean is the weighted one."""
        losses = row_losses(self.loss.name, self.y, predictions)
        return losses if self.weights is None else losses * self.shares

    def mean_loss(self, predictions: np.ndarray) -> float:
        return float(self.row_losses(predictions).mean())

    def solve(self, members: np.ndarray) -> np.ndarray:
        """The weights of the members' best average."""
        return solve_weights(self.loss.name, self.y, members, self.weights)

    def best_average(self, members: np.ndarray) -> np.ndarray:
        return np.tensordot(self.solve(members), members, axes=1)
