"""As `robust`, with each number's rank beside it, which spreads out the crowded end of a skewed column."""

import numpy as np

from workbench import View, hookimpl
from workbench_plugins.learners._lookup import interpolated
from workbench_plugins.views._columns import blurred
from workbench_plugins.views.dense import Robust

KNOTS = 65
PAIR_SCALE = 0.7  # with a value and its rank each this large, a number counts as much as it did beside the flags
RANK_SPREAD = 0.7  # about that of robustly scaled values


class Ranked(Robust):
    def _fit_scaling(self, numbers: np.ndarray) -> None:
        super()._fit_scaling(numbers)
        curves = {place: _rank_curve(column) for place, column in enumerate(numbers.T)}
        self.curves_ = {place: curve for place, curve in curves.items() if len(curve[0]) > 2}

    def _scaled(self, numbers: np.ndarray) -> np.ndarray:
        ranks = [interpolated(numbers[:, list(self.curves_)], list(self.curves_.values()))] if self.curves_ else []
        return PAIR_SCALE * np.hstack([super()._scaled(numbers), *ranks])

    def _sources(self) -> np.ndarray:
        return np.array([*super()._sources(), *self.curves_], int)


def _rank_curve(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some of the values, and their standardised ranks. Equal values share their middle rank."""
    values, counts = np.unique(column, return_counts=True)
    ranks = counts.cumsum() - (counts + len(column)) / 2
    spread = np.sqrt(ranks**2 @ counts / len(column)) or 1.0
    kept = np.unique(np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], KNOTS)))
    return blurred(values[kept]), RANK_SPREAD * ranks[kept] / spread


@hookimpl
def workbench_views() -> list[View]:
    return [View("ranked", Ranked, keeps={"monotone"})]
