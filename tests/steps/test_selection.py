from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from samples import table
from workbench import Metric, UserError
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


@pytest.mark.slow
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


def test_flags_name_columns_in_any_letter_case_and_with_commas(search):
    frame = table().rename(columns=str.upper).assign(**{"LEAK, A": lambda rows: rows["OUTCOME"] == "yes"})
    frame = frame.assign(COPY=frame["OUTCOME"] + "!", SITE=list(range(24)) * 10)
    options = {"target": "outcome", "group_by": "site", "slice_by": "colour", "types": {"size": "number"}}
    (warning,) = search(frame, learners="linear", trials=1, **options).summary["warnings"]
    assert warning.replace('"', "'").endswith("--drop 'LEAK, A,COPY'.")
    summary = search(frame, learners="linear", trials=1, drop="leak, a,copy", **options).summary
    assert (summary["target"], summary["columns"], summary["warnings"]) == ("OUTCOME", 3, [])


def test_the_time_is_no_leak_of_a_trend(search):
    frame = table("regression").assign(day=pd.date_range("2024-01-01", periods=240), outcome=np.arange(240.0) + 500)
    warnings = search(frame, target="outcome", order_by="day", learners="linear", trials=1).summary["warnings"]
    assert not any("leak" in warning for warning in warnings)


def test_a_metric_that_points_the_wrong_way_gets_a_warning(search):
    backwards = Metric("error", lambda y, values: np.abs(y - values).mean(), needs="values")
    run = search(table("regression"), metric=backwards, learners="linear", trials=1)
    assert "a constant guess beats the truth" in run.summary["warnings"][0]
