import json
import sqlite3

import pytest

from samples import table


@pytest.mark.slow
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
