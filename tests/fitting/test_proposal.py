import json

import numpy as np
import pytest
from sklearn.linear_model import Lasso, Ridge

from workbench import Learner, Metric
from workbench.checks.samples import sample_problem
from workbench.fitting.learner import Fitter, Recipe
from workbench.fitting.proposal import Proposal, build_with, propose, propose_for

PROBLEM = sample_problem("regression", Metric("any", np.mean, needs="values"))


@pytest.mark.parametrize("today", ["abc", "bc"])
def test_a_study_goes_on_after_its_choices_change(today):
    def suggest_from(choices):
        return lambda trial: trial.suggest_categorical("view", list(choices))

    history = [(propose(suggest_from("ab"), [], {}, seed), float(seed)) for seed in range(10)]
    for seed in range(20):
        history.append((propose(suggest_from(today), history, {}, seed), 10.0))
    assert {proposal.settings["view"] for proposal, _ in history[10:]} == set(today)


def test_a_saved_recipe_takes_the_estimators_default_for_a_newer_setting(catalogue):
    settings = {"view": "robust", "smooth": False, "rotation": 0.0, "criterion": "likelihood"}
    learner, recipe = catalogue.of_kind("learner")["kernel_ridge"], Recipe("kernel_ridge", settings, "robust", 0)
    fitted = Fitter(PROBLEM, learner, catalogue.of_kind("view"), recipe).fit(0, PROBLEM.splits[0].train)
    assert (fitted.estimator.smooth, fitted.estimator.steps) == (False, 60)


def test_choices_may_be_any_objects_in_every_trial():
    def build(trial, task):
        kind = trial.suggest_categorical("kind", [Ridge, Lasso])
        scale = trial.suggest_categorical("scale", [lambda one: one, lambda one: 2 * one])
        return kind(scale(trial.suggest_categorical("alpha", np.arange(1, 4))))

    learner, history = Learner("mine", build, presets=[{"kind": Lasso, "alpha": np.int64(3)}]), []
    for turn in range(12):
        proposal = propose_for(learner, None, turn, turn, history)
        saved = json.loads(json.dumps({"settings": proposal.settings, "space": proposal.saved_space()}))
        history.append((Proposal.from_details(saved), build_with(build, saved["settings"], None).alpha))
    assert type(build_with(build, history[0][0].settings, None)) is Lasso
    assert max(alpha for _, alpha in history) == 6


def test_a_plugins_own_error_is_raised_after_one_try_without_the_history():
    calls = []

    def suggest(trial):
        calls.append(trial.suggest_int("depth", 1, 3))
        raise ValueError("mine")

    with pytest.raises(ValueError, match="mine"):
        propose(suggest, [(Proposal(), 0.0)], {}, 0)
    assert len(calls) == 2
