import re
import subprocess
import sys

import pytest

from samples import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("competition", r"AUC is (0\.9[789]|1\.0)"),
        ("production", r"(?s)Drifted.*age \("),
        ("estimator", r"accuracy is 0\.9"),
    ],
)
def test_an_example_runs(name, expected):
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / f"{name}.py"], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    assert re.search(expected, done.stdout)
