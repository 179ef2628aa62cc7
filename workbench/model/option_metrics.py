"""The metrics that --cost and --quantiles define. A plugin that keeps its task is pickled with these classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.api.losses import pinball_name, row_losses
from workbench.api.records import Metric


@dataclass(frozen=True)
class MeanCost:
    costs: tuple[tuple[float, ...], ...]  # by true class, and then by decision

    def __call__(self, y: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        return float(np.average(np.array(self.costs)[y, labels], weights=sample_weight))


@dataclass(frozen=True)
class MeanLoss:
    loss: str

    def __call__(self, y: np.ndarray, values: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        return float(np.average(row_losses(self.loss, y, values.reshape(len(y), -1)), weights=sample_weight))


def cost_metric(costs: Sequence[Sequence[float]]) -> Metric:
    return Metric("cost", MeanCost(tuple(map(tuple, costs))), greater_is_better=False)


def pinball_metric(levels: Sequence[float]) -> Metric:
    loss = pinball_name(levels)
    return Metric("pinball", MeanLoss(loss), greater_is_better=False, needs="values", loss=loss)


def is_of_options(metric: Metric) -> bool:
    return isinstance(metric.score, MeanCost | MeanLoss)
