from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from samples import table
from workbench import UserError
from workbench.workflows.config import with_config


def test_flags_win_over_the_project_file_and_plugins_add_up():
    Path("pyproject.toml").write_text('[tool.workbench]\nmetric = "f1"\nseed = 4\ntime = 90\nplugins = ["always.py"]')
    options = with_config({"seed": 7, "metric": None, "trials": 3, "plugins": ["now.py"]}, None)
    assert options == {"metric": "f1", "seed": 7, "trials": 3, "plugins": [Path("always.py"), "now.py"]}


def test_paths_are_relative_to_the_file():
    Path("setup").mkdir()
    Path("setup/search.toml").write_text('plugins = ["mine.py"]')
    assert with_config({}, "setup/search.toml") == {"plugins": [Path("setup/mine.py")]}


def test_a_misspelt_option_is_refused():
    Path("search.toml").write_text('metirc = "f1"')
    with pytest.raises(UserError, match="Did you mean 'metric'"):
        with_config({}, "search.toml")


def test_pinned_members_and_fixed_settings_hold(search):
    Path("search.toml").write_text(
        'trials = 5\ncombiners = "mean"\n[settings.lightgbm]\nnum_leaves = 2\n'
        '[[members]]\nlearner = "linear"\npenalty = 5000.0'
    )
    board = search(table(), **with_config({}, "search.toml")).leaderboard.set_index("name")
    assert board.loc["linear-1", "settings"]["penalty"] == 5000
    assert board.loc["linear-1", "weight"] > 0
    assert {settings["num_leaves"] for settings in board.loc[board["learner"] == "lightgbm", "settings"]} == {2}


@pytest.mark.parametrize(("learner", "metric"), [("lightgbm", "rmse"), ("lightgbm", "mae"), ("xgboost", "rmse")])
def test_monotone_constraints_go_by_column_name(search, learner, metric):
    data = table("regression")
    data["outcome"] = data["size"] + 2 * np.sin(3 * data["size"])
    run = search(data, learners=learner, metric=metric, trials=3, settings={learner: {"monotone": {"size": 1}}})
    curve = run.predict(pd.DataFrame({"noise": 0.0, "colour": "red", "size": np.linspace(-3, 3, 200)}))
    assert curve.diff().min() >= -1e-9
    assert curve.iloc[-1] > curve.iloc[0] + 1
