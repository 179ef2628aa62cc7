import numpy as np

from workbench.data.splits import RowStructure, make_folds, make_holdout


def test_equal_times_stay_together():
    times = np.repeat(np.arange(7.0), 10)
    for split in make_folds(times, 5, 0, RowStructure(times=times)) + make_holdout(
        times, 0.33, 0, RowStructure(times=times)
    ):
        assert times[split.train].max() < times[split.test].min()
        assert len(split.test) % 10 == 0
