"""That a limit on the time to predict steers which members get weight, and so which are trained."""

import math
from collections import Counter

import numpy as np
import pytest

from workbench import Learner, Metric
from workbench.checks.samples import sample_problem
from workbench.compose.cost import Allowance
from workbench.fitting.learner import Recipe
from workbench.fitting.member import Member, Outcome, RowTiming
from workbench.grow.schedule import next_learner
from workbench.grow.state import PoolState
from workbench.model.calibration import Calibration

PROBLEM = sample_problem("regression", Metric("any", np.mean, needs="values"))


def pool_of(allowance, members):
    """`members` has each one's error and its milliseconds for a row."""
    generator = np.random.default_rng(0)
    state = PoolState(PROBLEM).within(allowance)
    for name, (error, ms) in members.items():
        predictions = (PROBLEM.y + generator.normal(0, error, len(PROBLEM.y)))[:, None]
        costs = {"timing": RowTiming(ms), "row_seconds": ms / 1e6}
        member = Member(name, Recipe(name, {}, "dense", 0), predictions, Calibration(), error**2, error, 1.0, **costs)
        state = state.after(Outcome(name, name, "finished", 1.0, member=member))
    return state


@pytest.mark.parametrize("allowance", [Allowance(1, math.inf, 1), Allowance(math.inf, 1, 1)])
def test_time_goes_to_the_best_learner_that_is_fast_enough(allowance):
    members = {"slow": (0.1, 5), "fair": (0.5, 0.7), "poor": (2, 0.7)}
    learners = [Learner(name, lambda trial, task: None) for name in members]
    free, limited = pool_of(None, members), pool_of(allowance, members)
    assert next_learner(learners, free, Counter(list(members)), 100).name == "slow"
    assert next_learner(learners, limited, Counter(list(members)), 100).name == "fair"
    assert limited.value_of("slow") == -math.inf


@pytest.mark.parametrize("seed", range(10))
def test_the_members_with_weight_keep_to_the_allowance_or_are_the_fastest(seed):
    generator = np.random.default_rng(seed)
    members = {f"m{number}": tuple(generator.uniform(0.2, 1, 2)) for number in range(6)}
    most = generator.uniform(0.1, 2)
    weights = pool_of(Allowance(most, math.inf, 1), members).weights
    assert sum(weights.values()) == pytest.approx(1)
    assert sum(members[name][1] for name in weights) <= max(most, min(ms for _, ms in members.values()))
