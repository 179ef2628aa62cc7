"""Real servers on free loopback ports, and MLflow's client in the test's own process."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from unittest import mock

import psutil

from workbench.tracking.environment import DEFAULTS, PATIENT

with mock.patch.dict(os.environ, DEFAULTS):
    import mlflow

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def using(uri):
    """Point workbench and MLflow at a store, with time enough for a busy machine."""
    with mock.patch.dict(os.environ, DEFAULTS | PATIENT | {"MLFLOW_TRACKING_URI": uri}):
        mlflow.set_tracking_uri(uri)
        try:
            yield mlflow.MlflowClient(uri)
        finally:
            mlflow.set_tracking_uri(None)


@contextmanager
def running(*arguments, **options):
    """`python -m ARGUMENTS --port N`, from when it answers."""
    port = free_port()
    command = [sys.executable, "-m", *map(str, arguments), "--port", str(port)]
    with subprocess.Popen(command, start_new_session=True, **options) as process:

        def kill():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        try:
            _wait_for(url := f"http://127.0.0.1:{port}", process)
            yield SimpleNamespace(url=url, kill=kill)
        finally:
            kill()


def wait_until(is_so, seconds=240):
    end = time.monotonic() + seconds
    while not is_so():
        assert time.monotonic() < end
        time.sleep(0.1)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _wait_for(url, process):
    def answers():
        assert process.poll() is None
        with suppress(OSError), DIRECT.open(f"{url}/health", timeout=60):
            return True

    wait_until(answers)
