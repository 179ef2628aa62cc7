import gc
import os
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_limits

from fork_servers import SharedForkServers
from versions import depends_on_versions
from workbench.cli import main
from workbench.jobs.search import run_search
from workbench.store.events import read_events
from workbench.workers.discovery import Discovery
from workbench.workers.start import Runtime, start_workers


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for test in filter(depends_on_versions, items):
        test.add_marker("versions")


@pytest.fixture(scope="session", autouse=True)
def shared_fork_servers():
    servers = SharedForkServers()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("workbench.workers.local.ForkServer", servers)
        yield
    servers.close()


def pytest_collection_finish():
    gc.freeze()  # reading a table collects garbage, and would walk all that the tests have imported


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def no_step_crashes(request, tmp_path):
    """A search turns the crash of a step into a warning, to save the model. In a test it is a failure."""
    yield
    if not request.node.get_closest_marker("crashes"):
        for path in tmp_path.rglob("events.jsonl"):
            assert_no_crash(path.parent)


def assert_no_crash(folder):
    for event in read_events(folder):
        if event["event"] == "warning" and "traceback" in event:
            pytest.fail(f"{event['message']}\n{event['traceback']}", pytrace=False)


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def executor():
    """Real workers, started once: importing the libraries takes longer than most searches here."""
    with start_workers(2) as workers:
        yield workers


@pytest.fixture
def runtime(executor):
    return Runtime(executor)


@pytest.fixture(scope="session")
def catalogue(executor):
    return Discovery(executor, []).catalogue()


@pytest.fixture(scope="session")
def search(executor):
    """`workbench.search` on the shared workers. Unless told otherwise, it is short, and logs and draws nothing."""

    def run(data, has_report=False, **options):
        has_report |= options.get("tracking", False)
        usual = {"tracking": False, "learners": "linear,lightgbm", "combiners": "weights", "folds": 3}
        usual |= {"trials": None if "time" in options else 2}
        usual |= {"folds": None} if {"holdout", "fold_column"} & set(options) else {}
        finished = run_search(data, usual | options, Runtime(executor), has_report=has_report)
        if not finished.folder.is_relative_to(os.getcwd()):  # a fixture's, which several tests share
            assert_no_crash(finished.folder)
        return finished

    return run


@pytest.fixture
def cli(capfd):
    """The command, in this process."""

    def run(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def command():
    """The command, in a process of its own."""

    def run(*arguments, **options):
        whole = [sys.executable, "-m", "workbench", *map(str, arguments)]
        return subprocess.run(whole, capture_output=True, text=True, timeout=240, **options)

    return run


@pytest.fixture
def plugin(tmp_path):
    """Write a one-file plugin, with the usual imports above it."""

    def write(text, name="mine.py"):
        imports = "import numpy as np\nfrom workbench import Combiner, Learner, Metric, View, hookimpl\n"
        (tmp_path / name).write_text(imports + textwrap.dedent(text))
        return tmp_path / name

    return write
