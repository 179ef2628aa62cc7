import numpy as np
import pytest

from workbench import Metric
from workbench.checks.samples import sample_problem
from workbench.fitting.learner import Fitter, Recipe
from workbench.fitting.proposal import propose

PROBLEM = sample_problem("regression", Metric("any", np.mean, needs="values"))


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
