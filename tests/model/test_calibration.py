"""A calibration that was fitted on a narrow range must not run wild outside it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from posed import make_folds, truth_of
from samples import task_for
from workbench import Metric
from workbench.api.losses import get_loss, pinball_name
from workbench.data.posing.problem import Problem
from workbench.data.posing.splits import RowStructure
from workbench.model.calibration import calibrate, calibrated

PINBALL = Metric("any", np.mean, needs="values", loss=pinball_name([0.1, 0.5, 0.9]))


def test_quantiles_beyond_a_narrow_range_move_only_as_far_as_the_predictions_do():
    generator = np.random.default_rng(0)
    narrow = generator.uniform(-0.1, 0.1, 500)
    truth = truth_of(PINBALL, 20 + 8 * narrow + generator.normal(size=500))
    calibration = calibrate(truth, np.tile(20 + narrow[:, None], 3))
    assert calibration.lines[1][1] > 5
    assert calibration.apply(np.tile([[10.0], [30.0]], 3))[:, 1] == pytest.approx([10, 30], abs=1)


def test_a_scale_that_was_fitted_on_tiny_values_does_not_multiply_large_ones():
    truth = truth_of(Metric("any", np.mean, needs="values"), np.random.default_rng(0).normal(1, 0.1, 200))
    calibration = calibrate(truth, np.full((200, 1), 0.01))
    assert calibration.apply(np.array([[0.01], [20.0]]))[:, 0] == pytest.approx([1, 21], abs=0.05)


def test_a_power_that_was_fitted_on_timid_probabilities_does_not_make_bold_ones_certain():
    generator = np.random.default_rng(0)
    logits = generator.uniform(-0.05, 0.05, 3000)
    y = (generator.random(3000) < expit(15 * logits)).astype(int)
    calibration = calibrate(truth_of(Metric("any", np.mean), y), expit(np.column_stack([-logits, logits])))
    new = np.linspace(0.2, 0.8, 200)
    found = calibration.apply(np.column_stack([1 - new, new]))[:, 1]
    assert calibration.power > 10
    assert 0.08 < found[0] < 0.2 and 0.8 < found[-1] < 0.92
    assert (np.diff(found) > 0).all()


@pytest.mark.parametrize("gap", [0, 30, 55])
@pytest.mark.parametrize("first_guess", [20, 2])
@pytest.mark.parametrize("spread", [0, 2.5], ids=["one value", "quantiles"])
def test_a_first_period_of_nearly_constant_predictions_does_not_spoil_the_next(gap, first_guess, spread):
    generator, times = np.random.default_rng(0), np.arange(600.0)
    means = 20 + 4 * generator.normal(size=600)
    y, structure = means + 2 * generator.normal(size=600), RowStructure(times=times, gap=gap)
    task = replace(task_for(y[:, None], y), metric=PINBALL, quantiles=get_loss(PINBALL.loss).levels)
    problem = Problem(pd.DataFrame({"t": times}), y, task, make_folds(y, 5, 0, structure), structure)
    values = np.where(times < 360, first_guess + 0.02 * (means - 20), means)[problem.scored]
    _, quantiles = calibrated(problem, values[:, None] + spread * np.array([-1, 0, 1]), always=True)
    for _, period in problem.scored_splits:
        assert np.abs(quantiles[period, 1] - values[period]).mean() < 1
        assert (np.diff(quantiles[period]) > 0).all()
