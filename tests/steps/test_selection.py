import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import workbench
from samples import table
from workbench import Metric, UserError
from workbench.jobs.blend import run_blend
from workbench.jobs.refit import run_refit
from workbench.options.config import with_config


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"learners": "lightgmb"}, "Did you mean 'lightgbm'?"),
        ({"combiners": "wieghts"}, "Did you mean 'weights'?"),
        ({"learners": "ecoc"}, "does not suit a binary task"),
        ({"metric": "rmse"}, "does not suit a binary task"),
        ({"settings": {"lightgbm": {"num_leafs": 4}}}, "Did you mean 'num_leaves'?"),
        ({"settings": {"lightgbm": {"monotone": {"size": 1}}}}, "Use --monotone"),
        ({"learners": "xgboost", "members": [{"learner": "xgboost", "monotone": {"size": 1}}]}, "Use --monotone"),
        ({"learners": [SVC()], "settings": {"SVC": {"C": -1}}}, "The settings for 'SVC' do not work"),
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
@pytest.mark.parametrize(("learner", "metric"), [("lightgbm", "mae"), ("xgboost", "rmse")])
def test_a_run_that_was_stored_with_the_setting_monotone_keeps_to_it(search, runtime, learner, metric):
    data = table("regression")
    data["outcome"] = data["size"] + 2 * np.sin(3 * data["size"])
    settings = {"parameters": {"monotone_constraints": {"size": 1}}}
    run = search(data, learners=learner, metric=metric, settings={learner: settings}, members=[{"learner": learner}])
    for path in (run.folder / "pool").rglob("*.json"):
        text = json.dumps(json.loads(path.read_text()))
        path.write_text(text.replace(json.dumps(settings)[1:-1], '"monotone": {"size": 1}'))
    assert '"monotone": {"size": 1}' in (run.folder / "pool/members" / f"{learner}-1/member.json").read_text()
    workbench.write_report(run)
    for later in (run_blend([run.folder], None, {}, runtime), run_refit(run.folder, data, {}, runtime)):
        curve = later.predict(pd.DataFrame({"noise": 0.0, "colour": "red", "size": np.linspace(-3, 3, 200)}))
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
