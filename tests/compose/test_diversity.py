import numpy as np
import pandas as pd
import pytest

from posed import truth_of
from workbench import Learner, Metric
from workbench.compose.diversity import diversity

ANY = Metric("any", np.mean, needs="values")


def test_diversity_is_the_spread_around_the_mean_for_squared_error():
    members = np.array([[[1.0]], [[5.0]]])
    # The pooled value is 2, so the spread is 0.75 * 1 + 0.25 * 9, whatever the truth is.
    assert diversity(truth_of(ANY, np.array([7.0])), members, np.array([0.75, 0.25])) == pytest.approx(3)


def test_diversity_is_the_divergence_from_the_geometric_mean_for_log_loss():
    members = np.array([[[0.8, 0.2]], [[0.2, 0.8]]])
    expected = 0.5 * np.log(0.5 / 0.8) + 0.5 * np.log(0.5 / 0.2)
    assert diversity(truth_of(ANY, np.array([0])), members, np.array([0.5, 0.5])) == pytest.approx(expected)


class Echo:
    """It predicts one column of the table."""

    def __init__(self, column):
        self.column = column

    def fit(self, table, y):
        return self

    def predict(self, table):
        return table[self.column].to_numpy()


def guesses(**errors):
    y = np.random.default_rng(0).normal(0, 5, 600)
    return pd.DataFrame({name: y + error for name, error in errors.items()} | {"y": y})


@pytest.mark.slow
def test_the_reward_changes_what_is_chosen(search):
    """The twins' mean is the more accurate, and the wild pair's members differ far more."""
    shared, apart, wild = np.random.default_rng(1).normal(size=(3, 600))
    data = guesses(
        twin_a=shared + apart / 10, twin_b=shared - apart / 10, up=1.2 * shared + 3 * wild, down=1.2 * shared - 3 * wild
    )
    learners = [Learner(name, lambda trial, task, name=name: Echo(name), view="table") for name in data.columns[:-1]]
    plain, rewarded = (
        search(data, learners=learners, trials=4, combiners="mean", diversity=weight).summary for weight in (0, 1)
    )
    assert {member["learner"] for member in plain["members"]} == {"twin_a", "twin_b"}
    assert {member["learner"] for member in rewarded["members"]} >= {"up", "down"}
    assert rewarded["diversity"] > 100 * plain["diversity"]


@pytest.mark.slow
def test_a_bad_member_earns_no_reward(search):
    one, other, wild = np.random.default_rng(1).normal(size=(3, 600))
    data = guesses(one=one, other=other, bad=10 * wild)
    learners = [Learner(name, lambda trial, task, name=name: Echo(name), view="table") for name in data.columns[:-1]]
    run = search(data, learners=learners, trials=3, combiners="mean", diversity=10)
    assert 3 in set(run.front["members"].map(len))
    assert {member["learner"] for member in run.summary["members"]} == {"one", "other"}
