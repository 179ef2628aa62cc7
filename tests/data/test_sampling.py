import numpy as np
import pandas as pd
import pytest

from posed import make_folds, make_holdout, truth_of
from saving import trained
from workbench import Metric
from workbench.data.posing.splits import RowStructure
from workbench.data.sampling import Strata
from workbench.model.calibration import calibrate


def test_a_sample_has_every_class_in_its_share():
    y = np.append(np.arange(6000) % 3, 3)
    assert np.bincount(y[Strata(y, are_classes=True).sample(300)]) == pytest.approx([100, 100, 100, 1], abs=1)


def test_classes_that_take_turns_are_calibrated_as_any_others():
    y = np.arange(60_000) % 2
    right = 1 / (1 + np.exp(0.5 - y - np.random.default_rng(0).normal(size=len(y))))
    calibration = calibrate(truth_of(Metric("any", np.mean), y), np.column_stack([1 - right, right]), always=True)
    assert (calibration.power, calibration.shift) == pytest.approx((1, 0), abs=0.05)


def test_text_in_every_second_row_is_seen():
    notes = ["ok" if row % 2 == 0 else f"the parcel number {row} came late and was badly torn" for row in range(900)]
    assert trained(pd.DataFrame({"note": notes, "y": np.arange(900) % 3})).schema.columns[0].kind == "text"


def test_each_seed_splits_values_and_groups_anew():
    y, groups = np.random.default_rng(0).normal(size=400), RowStructure(np.arange(400) // 4)
    for split in (lambda seed: make_holdout(y, 0.2, seed), lambda seed: make_folds(y, 5, seed, groups)):
        first, second = split(0)[0].test, split(1)[0].test
        assert len(first) == len(second) == 80
        assert len(np.intersect1d(first, second)) < 40
        assert y[first].mean() == pytest.approx(y.mean(), abs=0.05)
