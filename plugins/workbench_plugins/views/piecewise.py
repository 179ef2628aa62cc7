"""As `robust`, with each number also spread over ramps between its quantiles, so that a linear layer can bend.

Gorishniy et al. 2022, "On embeddings for numerical features in tabular deep learning".
"""

import numpy as np

from workbench import View, hookimpl
from workbench_plugins.views._columns import blurred
from workbench_plugins.views.dense import Robust

MOST_RAMPS = 400  # over all columns


class Piecewise(Robust):
    def _fit_scaling(self, numbers: np.ndarray) -> None:
        super()._fit_scaling(numbers)
        count = min(int(len(numbers) ** 0.3), 24, MOST_RAMPS // max(numbers.shape[1], 1))
        knots = [blurred(_knots(column, count)) for column in numbers.T] if count > 1 else []
        self.columns_ = np.array([place for place, edges in enumerate(knots) for _ in edges[1:]], dtype=int)
        self.starts_ = np.concatenate([[], *(edges[:-1] for edges in knots)])
        self.widths_ = np.concatenate([[], *map(np.diff, knots)])

    def _scaled(self, numbers: np.ndarray) -> np.ndarray:
        ramps = np.clip((numbers[:, self.columns_] - self.starts_) / self.widths_, 0, 1)
        return np.hstack([super()._scaled(numbers), ramps - 0.5])

    def _sources(self) -> np.ndarray:
        return np.append(super()._sources(), self.columns_)


def _knots(column: np.ndarray, ramps: int) -> np.ndarray:
    values = np.unique(column)
    if len(values) <= 2:
        return np.array([])
    if len(values) <= ramps + 1:
        return values
    knots = np.unique(np.quantile(column, np.linspace(0, 1, ramps + 1), method="nearest"))
    # Where one value fills most quantiles, spend the spare knots on the other values.
    spare = np.quantile(values, np.linspace(0, 1, ramps + 3 - len(knots)), method="nearest")
    return np.union1d(knots, spare)


@hookimpl
def workbench_views() -> list[View]:
    return [View("piecewise", Piecewise, keeps={"monotone"})]
