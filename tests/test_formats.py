"""Runs saved by every released format must open, and predict as they did. Never regenerate a fixture."""

import json
import shutil

import pandas as pd
import pytest

import workbench
from samples import ROOT
from workbench.model.folder import FORMAT

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_saved_run_opens_and_predicts_as_it_did(number):
    folder = FIXTURES / f"format_{number}"
    run, expected = workbench.load(folder / "run"), pd.read_csv(folder / "predictions.csv")
    assert run.predict(folder / "new.csv").tolist() == expected["outcome"].tolist()
    assert run.predict_proba(folder / "new.csv")["yes"].tolist() == pytest.approx(expected["proba_yes"], abs=1e-6)
    assert run.summary["format"] == number
    assert set(run.leaderboard["learner"]) == {"lightgbm", "xgboost"}


def test_a_newer_format_is_refused_before_anything_is_unpickled():
    model = shutil.copytree(FIXTURES / "format_1/run/model", "model")
    shutil.rmtree("model/members")
    with open("model/manifest.json", "w") as file:
        json.dump({"format": FORMAT + 1}, file)
    with pytest.raises(workbench.UserError, match="newer workbench"):
        workbench.load(model).predict(FIXTURES / "format_1/new.csv")
