"""Which learner goes next, and recipes from before a plugin's search space changed."""

from collections import Counter

import numpy as np
import pytest

from workbench import Learner, Metric
from workbench.checks.samples import sample_problem
from workbench.fitting.learner import Fitter, Recipe
from workbench.fitting.member import Member, Outcome
from workbench.fitting.proposal import propose
from workbench.grow.schedule import next_learner
from workbench.grow.standing import Standing
from workbench.model.calibration import Calibration

PROBLEM = sample_problem("regression", Metric("any", np.mean, needs="values"))


@pytest.mark.parametrize(("seconds_left", "expected"), [(5, "slow"), (1, "useless"), (0.1, None)])
def test_near_the_end_a_learner_with_weight_is_asked_to_hurry(seconds_left, expected):
    standing = Standing(PROBLEM)
    for name, (error, seconds) in {"slow": (1, 10.0), "useless": (5, 0.5)}.items():
        member = Member(name, Recipe(name, {}, "dense", 0), PROBLEM.y[:, None] + error, Calibration(), error**2, 0)
        standing = standing.after(Outcome(name, name, "finished", seconds, None, member))
    learners = [Learner(name, lambda trial, task: None) for name in ("slow", "useless")]
    chosen = next_learner(learners, standing, Counter(slow=1, useless=1), seconds_left)
    assert (chosen and chosen.name) == expected


@pytest.mark.parametrize("today", ["abc", "bc"])
def test_a_study_goes_on_after_its_choices_change(today):
    def suggest_from(choices):
        return lambda trial: trial.suggest_categorical("view", list(choices))

    history = [(propose(suggest_from("ab"), [], {}, seed), float(seed)) for seed in range(10)]
    for seed in range(20):
        history.append((propose(suggest_from(today), history, {}, seed), 10.0))
    assert {proposal.settings["view"] for proposal, _ in history[10:]} == set(today)


def test_a_saved_recipe_takes_a_newer_setting_from_the_first_preset(catalogue):
    settings = {"view": "robust", "smooth": False, "rotation": 0.0, "criterion": "likelihood"}
    learner, recipe = catalogue.of_kind("learner")["kernel_ridge"], Recipe("kernel_ridge", settings, "robust", 0)
    fitted = Fitter(PROBLEM, learner, catalogue.of_kind("view"), recipe).fit(0, PROBLEM.splits[0].train)
    assert (fitted.estimator.smooth, fitted.estimator.steps) == (False, 60)
