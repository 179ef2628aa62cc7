import numpy as np

from posed import make_folds, make_holdout
from workbench.data.posing.splits import RowStructure


def test_equal_times_stay_together():
    times = np.repeat(np.arange(7.0), 10)
    for split in make_folds(times, 5, 0, RowStructure(times=times)) + make_holdout(
        times, 0.33, 0, RowStructure(times=times)
    ):
        assert times[split.train].max() < times[split.test].min()
        assert len(split.test) % 10 == 0


def test_ten_folds_of_values_are_drawn_as_they_always_were():
    y = np.random.default_rng(0).normal(size=40)
    assert make_folds(y, 10, 0)[0].test.tolist() == [13, 14, 21, 23]
