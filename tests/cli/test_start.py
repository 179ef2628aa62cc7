import re
import subprocess
import sys

import pytest

from samples import table


def test_help_imports_no_heavy_library():
    script = "import sys, workbench.cli; workbench.cli.main([]); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "workbench.cli.search" in loaded
    assert not loaded & {"numpy", "pandas", "rich", "mlflow", "optuna"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learners", "slow"),
    [
        ("linear,mlp,kernel_ridge,knn,extra_trees", r"sklearn\.utils|scipy\.(stats|optimize)|optuna|clevercsv|mlflow"),
        ("lightgbm,xgboost", "optuna|clevercsv|mlflow"),  # the boosters' own libraries import scikit-learn
    ],
)
def test_predicting_imports_none_of_the_slow_libraries(search, learners, slow):
    run = search(table(), learners=learners, trials=learners.count(",") + 1, combiners="mean")
    table(rows=5).to_csv("new.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "workbench", "predict", run.folder, "new.csv"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "pandas.core" in imported
    assert not re.findall(slow, imported)
