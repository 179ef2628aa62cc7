from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from samples import table
from workbench import UserError
from workbench.options.config import with_config


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"learners": "lightgmb"}, "Did you mean 'lightgbm'?"),
        ({"combiners": "wieghts"}, "Did you mean 'weights'?"),
        ({"learners": "ecoc"}, "does not suit a binary task"),
        ({"metric": "rmse"}, "does not suit a binary task"),
        ({"settings": {"lightgbm": {"num_leafs": 4}}}, "Did you mean 'num_leaves'?"),
        ({"settings": {"lightgbm": {"monotone": {"sise": 1}}}}, "Did you mean 'size'?"),
        ({"settings": {"lightgbm": {"monotone": {"colour": 1}}}}, "not a numeric feature"),
        ({"members": [{"learner": "knn"}]}, "which --learners leaves out"),
        ({"subsets": ["size"]}, "--subset needs a combiner"),
        ({"holdout": 0.001}, "under 5 rows"),
    ],
)
def test_a_search_refuses(search, options, expected):
    with pytest.raises(UserError) as refusal:
        search(table(), **options)
    assert expected in str(refusal.value)
    assert not Path("runs").exists()


def test_pinned_members_and_fixed_settings_hold(search):
    Path("search.toml").write_text(
        'trials = 5\ncombiners = "mean"\n[settings.lightgbm]\nnum_leaves = 2\n'
        '[[members]]\nlearner = "linear"\npenalty = 5000.0'
    )
    board = search(table(), **with_config({"config": "search.toml"})).leaderboard.set_index("name")
    assert board.loc["linear-1", "settings"]["penalty"] == 5000
    assert board.loc["linear-1", "weight"] > 0
    assert {settings["num_leaves"] for settings in board.loc[board["learner"] == "lightgbm", "settings"]} == {2}


@pytest.mark.slow
@pytest.mark.parametrize(("learner", "metric"), [("lightgbm", "rmse"), ("lightgbm", "mae"), ("xgboost", "rmse")])
def test_monotone_constraints_go_by_column_name(search, learner, metric):
    data = table("regression")
    data["outcome"] = data["size"] + 2 * np.sin(3 * data["size"])
    run = search(data, learners=learner, metric=metric, trials=3, settings={learner: {"monotone": {"size": 1}}})
    curve = run.predict(pd.DataFrame({"noise": 0.0, "colour": "red", "size": np.linspace(-3, 3, 200)}))
    assert curve.diff().min() >= -1e-9
    assert curve.iloc[-1] > curve.iloc[0] + 1


@pytest.mark.slow
def test_many_members_can_be_pinned(search):
    pinned = [{"learner": "stump"}] * 32
    assert search(table(rows=60), members=pinned, learners="stump", combiners="mean").summary["trained"] == {
        "stump": 32
    }
