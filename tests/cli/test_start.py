import subprocess
import sys


def test_help_imports_no_heavy_library():
    script = "import sys, workbench.cli; workbench.cli.main([]); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "workbench.cli.search" in loaded
    assert not loaded & {"numpy", "pandas", "rich", "mlflow", "optuna"}
