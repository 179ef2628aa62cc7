import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import workbench
from samples import table
from workbench import UserError, get_loss, row_losses, solve_weights
from workbench.api.losses import LOSSES


def test_solved_weights_cancel_opposite_errors():
    y = np.arange(10.0)
    members = np.stack([y + 1, y - 3, y + 50 * np.cos(y)])[..., None]
    weights = solve_weights("squared_error", y, members)
    assert weights == pytest.approx([0.75, 0.25, 0], abs=1e-2)
    assert row_losses("squared_error", y, np.tensordot(weights, members, axes=1)).max() < 1e-2


HUBER = """
from workbench.api.losses import Loss

class Huber(Loss):
    name, estimates = "huber", "median"

    def value(self, y, margins):
        return np.hypot(margins, 1) - 1

    def slope(self, y, margins):
        return margins / np.hypot(margins, 1)

    def best_constant(self, y, weights, outputs):
        return np.array([np.median(y)])

@hookimpl
def workbench_metrics():
    def score(y, values):
        return np.mean(np.hypot(y - values, 1) - 1)

    return [Metric("huber", score, needs="values", greater_is_better=False, loss="huber")]
"""


def case(name):
    generator = np.random.default_rng(0)
    if name == "log_loss":
        return generator.integers(3, size=51), generator.dirichlet([1, 1, 1], 51)
    return generator.exponential(size=51), generator.exponential(size=(51, len(get_loss(name).levels) or 1))


NAMES = [*LOSSES, "pinball:0.8", "pinball:0.1,0.5,0.9"]


@pytest.mark.parametrize("name", NAMES)
def test_the_slope_is_that_of_the_value(name):
    loss, (y, predictions) = get_loss(name), case(name)
    margins = loss.margins(y, predictions)
    rise = loss.value(y, margins + 1e-7) - loss.value(y, margins - 1e-7)
    assert loss.slope(y, margins).reshape(-1, len(y)).sum(axis=0) == pytest.approx(rise / 2e-7, rel=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_no_constant_beats_the_best_one(name):
    (y, others), weights = case(name), np.arange(1.0, 52)
    best = get_loss(name).best_constant(y, weights, others.shape[1])
    near = best + 0.05 * (others - best)
    losses = [row_losses(name, y, np.tile(one, (len(y), 1))) @ weights for one in [best, *near]]
    assert np.argmin(losses) == 0


def test_an_unknown_loss_is_refused():
    with pytest.raises(UserError, match="Did you mean 'absolute_error'"):
        row_losses("absolute", *case("absolute_error"))


@pytest.mark.slow
def test_a_new_loss_is_one_class(plugin):
    """It is registered on import, so the search gets a process of its own, and one worker."""
    data = table("regression")
    data.loc[::12, "outcome"] += 100
    data.to_csv("data.csv", index=False)
    (new := table("regression", seed=1)).to_csv("new.csv", index=False)
    script = f"""
import json, workbench
from workbench.host.sources import File
File.read({str(plugin(HUBER))!r}).load()
learners = "linear,lightgbm,xgboost,mlp,knn,gradient_boosting"
options = dict(learners=learners, combiners="weights,greedy,linear_stack,tree_stack,gating", trials=6, folds=2, jobs=1)
run = workbench.search("data.csv", metric="huber", plugins=["mine.py"], tracking=False, out="run", **options)
run.predict("new.csv").to_csv("predictions.csv")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    run = workbench.load("run")
    assert (run.summary["loss"], run.summary["failures"]) == ("huber", {})
    assert run.summary["validation_loss"] == pytest.approx(run.summary["validation_score"])
    assert (pd.read_csv("predictions.csv")["outcome"] - new["outcome"]).abs().mean() < 1
