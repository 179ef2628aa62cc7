import numpy as np
import pytest

from workbench import Metric
from workbench.checks.samples import sample_problem
from workbench.steps.comparison import fold_scores, paired_difference


def test_the_interval_is_corrected_for_shared_training_rows():
    # The gaps have a variance of 2.5, and t(4) is 2.776 at 97.5%.
    assert paired_difference([1, 2, 3, 4, 5], [0] * 5, folds=5) == pytest.approx(
        (3, 2.776 * (2.5 * 0.45) ** 0.5), rel=1e-3
    )


def test_many_trials_of_noise_do_not_look_like_skill():
    problem = sample_problem("multiclass", Metric("accuracy", lambda y, labels: np.mean(y == labels)))
    trials = np.random.default_rng(0).dirichlet(np.ones(4), (300, len(problem.y)))
    assert (trials.argmax(axis=2) == problem.y).mean(axis=1).max() > 0.32
    assert np.mean(fold_scores(problem, trials)) < 0.29
