"""Which learner goes next, and recipes from before a plugin's search space changed."""

from collections import Counter

import numpy as np
import pytest

from workbench import Learner, Metric
from workbench.checks.samples import sample_problem
from workbench.fitting.learner import Recipe
from workbench.fitting.member import Member, Outcome
from workbench.fitting.proposal import Proposal
from workbench.grow.schedule import next_learner
from workbench.grow.state import PoolState
from workbench.model.calibration import Calibration

ANY = Metric("any", np.mean, needs="values")


def test_a_trial_is_valued_by_what_it_adds():
    problem = sample_problem("regression", ANY)
    first, other = np.random.default_rng(0).normal(size=(2, len(problem.y)))
    state = PoolState(problem)
    for name, error in {"best": first, "copy": 1.02 * first, "different": 1.5 * other}.items():
        predictions, loss = (problem.y + error)[:, None], np.mean(error**2)
        member = Member(name, Recipe("one", {}, "dense", 0), predictions, Calibration(), loss, loss, 1.0, 1, None, [])
        state = state.after(Outcome(name, "one", "finished", 1.0, Proposal({"name": name}), member))
    values = {proposal.settings["name"]: value for proposal, value in state.history("one")}
    assert state.members["different"].loss > state.members["copy"].loss
    assert values["different"] > values["copy"]


PROBLEM = sample_problem("regression", Metric("any", np.mean, needs="values"))


@pytest.mark.parametrize(("seconds_left", "expected"), [(5, "slow"), (1, "useless"), (0.1, None)])
def test_near_the_end_a_learner_with_weight_is_asked_to_hurry(seconds_left, expected):
    state = PoolState(PROBLEM)
    for name, (error, seconds) in {"slow": (1, 10.0), "useless": (5, 0.5)}.items():
        member = Member(name, Recipe(name, {}, "dense", 0), PROBLEM.y[:, None] + error, Calibration(), error**2, 0)
        state = state.after(Outcome(name, name, "finished", seconds, None, member))
    learners = [Learner(name, lambda trial, task: None) for name in ("slow", "useless")]
    chosen = next_learner(learners, state, Counter(slow=1, useless=1), seconds_left)
    assert (chosen and chosen.name) == expected


@pytest.mark.parametrize(("presets", "expected"), [(1, "ahead"), (2, "behind")])
def test_an_untried_preset_goes_before_a_proposal_of_a_learner_with_more_weight(presets, expected):
    state, turns = PoolState(PROBLEM), Counter(ahead=2, behind=1)
    for name, error in {"ahead": 1.0, "behind": -4.0}.items():  # so their weights are 0.8 and 0.2
        member = Member(name, Recipe(name, {}, "dense", 0), PROBLEM.y[:, None] + error, Calibration(), error**2, 0)
        state = state.after(Outcome(name, name, "finished", 1.0, None, member, presets=presets))
    assert next_learner([Learner(name, lambda trial, task: None) for name in turns], state, turns, 60).name == expected
