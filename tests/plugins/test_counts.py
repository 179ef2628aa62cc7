"""The metrics poisson, tweedie and mape, and the members that are fitted for them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from workbench import UserError

SCORES = {
    "poisson": metrics.mean_poisson_deviance,
    "tweedie": lambda y, values: metrics.mean_tweedie_deviance(y, values, power=1.5),
    "mape": metrics.mean_absolute_percentage_error,
}


def drawn(metric, rows=800, seed=0):
    """The rows, and the best predictions for them."""
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.uniform(-1.5, 1.5, (rows, 2)), columns=["a", "b"])
    means = 3 * np.exp(frame["a"] - frame["b"] / 2)
    if metric == "mape":
        return frame.assign(y=means * generator.lognormal(0, 0.8, rows)), means * np.exp(-(0.8**2))
    return frame.assign(y=generator.poisson(means) * (1 if metric == "poisson" else 100.5)), means * (
        1 if metric == "poisson" else 100.5
    )


@pytest.mark.slow
@pytest.mark.parametrize("metric", SCORES)
def test_members_and_stacks_come_near_the_best_predictions(search, metric):
    options = {
        "learners": "linear,lightgbm,xgboost,mlp",
        "combiners": "linear_stack,tree_stack",
        "trials": 4,
        "folds": 2,
    }
    run, (new, best) = search(drawn(metric)[0], metric=metric, **options), drawn(metric, 3000, 1)
    assert (run.summary["failures"], len(run.leaderboard)) == ({}, 4)
    assert run.evaluate(new) == pytest.approx(SCORES[metric](new["y"], run.predict(new)))
    assert run.evaluate(new) < 1.08 * SCORES[metric](new["y"], best)
    for name in run.leaderboard["name"]:
        limit = 1.1 if name.startswith("linear") and metric != "mape" else 1.45
        assert SCORES[metric](new["y"], run.predict(new, member=name)) < limit * SCORES[metric](new["y"], best), name


@pytest.mark.slow
@pytest.mark.parametrize("options", [*({"metric": metric} for metric in SCORES), {"quantiles": [0.2, 0.8]}], ids=str)
def test_every_bundled_plugin_works_under_them_with_weights(search, catalogue, options):
    rows = drawn(options.get("metric", "poisson"), 300)[0].assign(weight=np.arange(300) % 3 + 1)
    learners, combiners = (
        [one.name for one in catalogue.choose(role, None, "regression")] for role in ("learner", "combiner")
    )
    chosen = {"learners": learners, "combiners": combiners, "trials": len(learners), "folds": 2}
    summary = search(rows, target="y", sample_weight="weight", **chosen, **options).summary
    assert (summary["failures"], summary["has_learnt"]) == ({}, True)


@pytest.mark.parametrize(("metric", "wrong", "message"), [("mape", 0, "is 0 in 1 rows"), ("poisson", -1, "negative")])
def test_targets_that_they_cannot_score_are_refused(search, metric, wrong, message):
    rows = drawn("mape", 100)[0]
    faulty = rows.assign(y=[wrong, *rows["y"][1:]])
    with pytest.raises(UserError, match=message):
        search(faulty, metric=metric)
    with pytest.raises(UserError, match=message):
        search(rows, metric=metric, learners="linear", trials=1).evaluate(faulty)
