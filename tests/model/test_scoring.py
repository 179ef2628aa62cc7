import numpy as np
import pandas as pd
import pytest

from posed import make_folds, truth_of
from samples import task_for
from workbench.data.posing.problem import Problem
from workbench.data.posing.splits import RowStructure
from workbench.model.calibration import Calibration, calibrate, calibrated
from workbench.model.scoring import score, tuned_score


def test_cut_points_beat_the_likeliest_class(catalogue):
    y, kappa = np.arange(300) % 3, catalogue.of_kind("metric")["quadratic_kappa"]
    timid = np.array([[0.3, 0.6, 0.1], [0.2, 0.6, 0.2], [0.1, 0.6, 0.3]])[y]
    assert score(truth_of(kappa, y), timid) == 0
    assert tuned_score(truth_of(kappa, y), timid) == 1


def test_calibration_undoes_overconfidence(catalogue):
    generator = np.random.default_rng(0)
    true = generator.dirichlet([2, 2, 2], 5000)
    y = (generator.random((5000, 1)) > true.cumsum(axis=1)).sum(axis=1)
    truth = truth_of(catalogue.of_kind("metric")["log_loss"], y)
    assert calibrate(truth, true**2 / (true**2).sum(axis=1, keepdims=True)).power == pytest.approx(0.5, abs=0.05)


def test_a_calibration_that_misleads_later_periods_is_not_kept():
    times, y = np.arange(600.0), np.random.default_rng(0).normal(100, 1, 600)
    structure = RowStructure(times=times)
    problem = Problem(pd.DataFrame({"t": times}), y, task_for(y[:, None], y), make_folds(y, 5, 0, structure), structure)
    too_low_at_first = np.where(problem.scored < 360, 50.0, 100.0)[:, None]
    calibration, predictions = calibrated(problem, too_low_at_first)
    assert calibration == Calibration()
    np.testing.assert_array_equal(predictions, too_low_at_first)
