"""What a plugin's author learns when their code raises in a worker."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.linear_model import Ridge

from workbench import UserError
from workbench.api.errors import traceback_of
from workbench.host.sources import File
from workbench.workers.discovery import Discovery
from workbench.workers.local import LocalExecutor

FAULTY = """\
import numpy as np

def inverse():
    return np.linalg.inv(np.zeros((2, 2)))

def fit():
    return inverse()
"""


def test_a_one_file_plugin_gets_its_innermost_line_and_the_whole_traceback(executor):
    source = File(os.path.abspath("faulty.py"), FAULTY)
    error = executor.submit(lambda: source.load().fit(), timeout=60).exception()
    assert str(error) == "LinAlgError: Singular matrix (faulty.py, line 4)"
    assert "return inverse()" in error.traceback and "linalg.py" in error.traceback


@pytest.mark.parametrize(("group", "place"), [("workbench", " (models.py, line 4)"), ("console_scripts", "")])
def test_an_installed_package_gets_its_line_if_it_offers_a_plugin(monkeypatch, tmp_path, group, place):
    files = {
        "theirs/__init__.py": "",
        "theirs/models.py": FAULTY,
        "theirs-1.dist-info/METADATA": "Name: theirs\nVersion: 1\n",
        "theirs-1.dist-info/entry_points.txt": f"[{group}]\ntheirs = theirs.plugin\n",
    }
    for name, text in files.items():
        path = tmp_path / "site-packages" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    with LocalExecutor(1) as workers:
        error = workers.submit(exec, "import theirs.models; theirs.models.fit()", {}, timeout=60).exception()
    assert str(error) == f"LinAlgError: Singular matrix{place}"
    assert 'models.py", line 4' in error.traceback


def test_an_object_from_a_script_gets_its_line():
    Path("script.py").write_text(
        f"{FAULTY}\nfrom workbench.workers.local import LocalExecutor\n"
        "with LocalExecutor(1) as workers:\n    error = workers.submit(fit, timeout=60).exception()\n"
        "print(error, error.traceback)"
    )
    printed = subprocess.check_output([sys.executable, "script.py"], text=True)
    assert "(script.py, line 4)" in printed
    assert 'script.py", line 7, in fit\n    return inverse()' in printed


def test_a_line_of_a_library_is_not_blamed(executor):
    error = executor.submit(Ridge().fit, [[1], [2]], [1], timeout=60).exception()
    assert ", line " not in str(error)
    assert "_ridge.py" in error.traceback


def test_the_workers_traceback_outlives_an_error_that_it_causes(executor, plugin):
    with pytest.raises(UserError, match=r"failed to load.*\(mine.py, line 3\)") as raised:
        Discovery(executor, [File.read(plugin("share = 1 / 0"))]).strict_catalogue()
    assert "share = 1 / 0" in traceback_of(raised.value)


def test_a_crashed_worker_leaves_no_traceback(executor):
    assert executor.submit(os._exit, 3, timeout=60).exception().traceback == ""
