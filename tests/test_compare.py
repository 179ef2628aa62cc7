import json
import sqlite3

import numpy as np
import pytest

from samples import table
from workbench import Metric
from workbench.checks.samples import sample_problem
from workbench.insight.contest import fold_scores, paired_difference


def test_a_comparison_ranks_contenders_beside_both_baselines_and_logs_them(cli):
    table("regression").to_csv("data.csv", index=False)
    flags = ["--learners", "linear,stump", "--combiners", "mean,weights", "--trials", 2, "--repeats", 2, "--out", "run"]
    result = cli("compare", "data.csv", *flags)
    assert result.code == 0
    assert "on LightGBM" in result.out
    with open("run/summary.json") as file:
        rows = {row["name"]: row for row in json.load(file)["contenders"]}
    assert list(rows)[-2:] == ["stump", "constant guess"]
    assert (rows["linear"]["verdict"], rows["stump"]["verdict"]) == ("better", "worse")
    assert rows["linear"]["gain_on_lightgbm"] == pytest.approx(
        rows["lightgbm_default"]["score"] - rows["linear"]["score"]
    )
    assert rows["stump"]["gain_on_constant"] > rows["stump"]["margin_on_constant"] > 0
    assert rows["mean"]["gain_on_leader"] < rows["weights"]["gain_on_leader"] == 0
    logged = {name for (name,) in sqlite3.connect("mlflow.db").execute("select name from runs where status='FINISHED'")}
    assert logged >= {"run", "mean (combiner)", "linear (learner)", "constant guess (baseline)"}
    assert logged >= {f"{learner}-{number}" for learner in ("linear", "stump") for number in (1, 2, 3, 4)}
    assert "makes no model" in cli("predict", "run", "data.csv").err


def test_the_interval_is_corrected_for_shared_training_rows():
    # The gaps have a variance of 2.5, and t(4) is 2.776 at 97.5%.
    assert paired_difference([1, 2, 3, 4, 5], [0] * 5, folds=5) == pytest.approx(
        (3, 2.776 * (2.5 * 0.45) ** 0.5), rel=1e-3
    )


def test_many_trials_of_noise_do_not_look_like_skill():
    problem = sample_problem("multiclass", Metric("accuracy", lambda y, labels: np.mean(y == labels)))
    trials = np.random.default_rng(0).dirichlet(np.ones(4), (300, len(problem.y)))
    assert (trials.argmax(axis=2) == problem.y).mean(axis=1).max() > 0.32
    assert np.mean(fold_scores(problem, trials)) < 0.29
