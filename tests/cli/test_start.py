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
def test_predicting_imports_none_of_the_slow_libraries(search):
    run = search(
        table(), learners="linear,lightgbm,xgboost,mlp,kernel_ridge,knn,extra_trees", trials=7, combiners="mean"
    )
    table(rows=5).to_csv("new.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "workbench", "predict", run.folder, "new.csv"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "pandas.core" in imported
    assert not re.findall(r"sklearn\.utils|optuna|scipy\.stats|scipy\.optimize|clevercsv|mlflow", imported)
