from itertools import combinations

import numpy as np
import pytest

from posed import truth_of
from workbench import Metric
from workbench.api.losses import softmax
from workbench.compose.cost import Cost, Limit
from workbench.compose.screening import Preference, Screen
from workbench.fitting.member import RowTiming

MEMBERS = 8
EQUAL = Cost.summed(dict.fromkeys("abcdefgh", 1.0))


def pool(loss):
    """Members share some of their errors, and each has its own."""
    generator = np.random.default_rng(0)
    signal, shared = generator.normal(size=(2, 2000, 3))
    noisy = (
        signal + 0.3 * shared + generator.normal(size=(MEMBERS, 2000, 3)) * np.linspace(0.3, 1, MEMBERS)[:, None, None]
    )
    if loss == "log_loss":
        y = (2 * signal + generator.gumbel(size=signal.shape)).argmax(axis=1)
        return truth_of(Metric("any", np.mean), y), np.stack([softmax(1.5 * one) for one in noisy])
    y, metric = signal[:, 0] + generator.normal(size=2000) / 2 + 9, Metric("any", np.mean, needs="values")
    object.__setattr__(metric, "loss", loss)
    return truth_of(metric, y, generator.uniform(0.5, 2, 2000)), noisy[..., : 1 + loss.count(",")] + 9


# The less a loss is like a parabola, the rougher the estimate.
TOLERANCES = {
    "squared_error": 1e-6,
    "poisson": 0.01,
    "log_loss": 0.04,
    "pinball:0.2,0.5,0.8": 0.04,
    "absolute_error": 0.08,
}


@pytest.mark.parametrize("loss", TOLERANCES)
def test_estimates_are_exact_for_one_member_and_close_enough_to_find_the_best_average(loss):
    truth, members = pool(loss)
    screen = Screen.of(truth, members, EQUAL)
    for size, tolerance in {1: 1e-6, 3: TOLERANCES[loss]}.items():
        sets = list(map(list, combinations(range(MEMBERS), size)))
        estimates = [screen.loss_unit * screen.estimate(chosen, is_equal=True).loss for chosen in sets]
        losses = [truth.mean_loss(members[chosen].mean(axis=0)) for chosen in sets]
        assert estimates == pytest.approx(losses, rel=tolerance)
        assert np.argmin(estimates) == np.argmin(losses)


def test_it_finds_the_pair_that_forward_selection_misses():
    generator = np.random.default_rng(0)
    y, error, own, *others = generator.normal(size=(8, 1000))
    members = np.stack([y + 0.8 * own, y + error, y - error, *(y + 3 * np.array(others))])[..., None]
    screen = Screen.of(truth_of(Metric("any", np.mean, needs="values"), y), members, EQUAL)
    assert screen.select(Preference(1)) == [0]
    assert sorted(screen.select(Preference(2))) == [1, 2]


def test_a_price_takes_the_cheaper_copy_a_reward_buys_diversity_and_a_limit_binds():
    truth, members = pool("squared_error")
    members[1] = members[0]
    cost = Cost.summed(dict(zip("abcdefgh", [9.0, 1, 1, 1, 1, 1, 1, 1], strict=True)))
    screen = Screen.of(truth, members, cost)
    assert {0, 1} & set(screen.select(Preference(4, price=0.01))) == {1}
    plain, rewarded = (screen.estimate(screen.select(Preference(2, reward=one, is_equal=True)), True) for one in (0, 3))
    assert rewarded.diversity > 2 * plain.diversity
    limited = Screen.of(truth, members, cost, [Limit(cost, 3)])
    assert cost.total(limited.select(Preference(8, first=0))) == 3
    assert Screen.of(truth, members, cost, [Limit(cost, 0.5)]).select(Preference(8)) == []


def test_members_pay_once_for_a_view_that_they_share():
    timings = {
        "a": RowTiming(1, 10, "wide"),
        "b": RowTiming(2, 10, "wide"),
        "c": RowTiming(4, 20),
        "d": RowTiming(8, 30),
    }
    cost = Cost.of_timings(timings, models=5)
    assert [cost.of(names) for names in ("a", "ab", "cd")] == [55, 65, 310]
    assert cost.with_each([0])[1:].tolist() == [cost.of("ab"), cost.of("ac"), cost.of("ad")]
