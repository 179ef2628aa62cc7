"""The expected score, on pools of linear members whose columns were tuned on the scored rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import rankdata

from posed import make_folds
from samples import task_for
from workbench import Metric
from workbench.compose.blend import finished
from workbench.compose.cost import Cost, Limit
from workbench.compose.expectation import expected_score
from workbench.data.posing.problem import Problem
from workbench.fitting.learner import Recipe
from workbench.fitting.member import Member
from workbench.model.calibration import Calibration

ROWS, COLUMNS, MEMBERS = 200, 20, 40


def auc(y, probabilities):
    """scikit-learn's checks would take most of these tests' time."""
    return (rankdata(probabilities)[y == 1].mean() - (y.sum() + 1) / 2) / (y == 0).sum()


def drawn(generator, rows, signal):
    X = generator.normal(size=(rows, COLUMNS))
    return X, (generator.random(rows) < expit(signal * X[:, :3].sum(axis=1))).astype(int)


def predicted(X, y, new):
    slopes = np.linalg.solve(X.T @ X + len(y) * np.eye(X.shape[1]), X.T @ (y - 0.5))
    logits = 4 * new @ slopes
    return expit(np.column_stack([-logits, logits]))


def tuned(seed, signal):
    """The expectation for the best member, and its true AUC."""
    generator = np.random.default_rng(seed)
    X, y = drawn(generator, ROWS, signal)
    task = replace(task_for(X, y), metric=Metric("auc", auc, needs="probabilities"))
    problem = Problem(pd.DataFrame(X), y, task, make_folds(y, 5, seed))
    pool, subsets, best = np.zeros((MEMBERS, ROWS, 2)), [], 0
    for number, predictions in enumerate(pool):
        is_changed = generator.random(COLUMNS) < 0.5
        subsets.append(is_changed if number < 20 else subsets[best] ^ (generator.random(COLUMNS) < 0.1))
        for train, test in problem.splits:
            predictions[test] = predicted(X[train][:, subsets[-1]], y[train], X[test][:, subsets[-1]])
        best = min(best, number, key=lambda one: problem.truth.mean_loss(pool[one]))
    blend = finished(problem, "member", {"best": 1.0}, pool[best])
    member = Member("best", Recipe("linear", {}, "dense", 0), pool[best], Calibration(), blend.loss, blend.score)
    one_member = Limit(Cost.summed({str(number): 1.0 for number in range(MEMBERS)}), 1.0)
    new, new_y = drawn(generator, 5000, signal)
    truth = auc(new_y, predicted(X[:, subsets[best]], y, new[:, subsets[best]])[:, 1])
    return expected_score(problem, blend, member, pool, [best], one_member, []), truth


@pytest.mark.slow
@pytest.mark.parametrize(("signal", "samples"), [(0, 60), (1, 20)])
def test_it_is_near_the_truth_on_noise_and_where_there_is_much_to_learn(signal, samples):
    results = [tuned(seed, signal) for seed in range(samples)]
    assert np.mean([expectation.score - truth for expectation, truth in results]) == pytest.approx(0, abs=0.015)
