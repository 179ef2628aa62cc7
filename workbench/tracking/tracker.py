"""The search's side of tracking: it starts the process that follows its events, and never imports MLflow."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from workbench.api.errors import describe
from workbench.store.events import POLL_SECONDS, EventLog
from workbench.store.files import read_json
from workbench.tracking.environment import mlflow_environment, tracking_uri, without_password
from workbench.workers.nursery import ONE_THREAD

ADDRESS = "mlflow.json"
PATIENCE_SECONDS = 120.0


class Tracker:
    """Its process starts importing MLflow at once, but touches nothing until it is given a folder to follow."""

    def __init__(self, *, is_on: bool) -> None:
        self._process, self._has_warned = None, False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (it closes with the tracker)
        if is_on:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "workbench.tracking.follower"],
                bufsize=0,
                stdin=subprocess.PIPE,  # its closing says that the search is over, even after a kill
                stdout=self._log,
                stderr=self._log,
                env=mlflow_environment() | ONE_THREAD,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            with self._process:
                self._process.kill()
        self._log.close()

    @contextmanager
    def following(self, folder: Path, events: EventLog) -> Iterator[None]:
        """Leaving the context logs how the search ended, and waits for MLflow to catch up."""
        self._address = folder / ADDRESS
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.write(f"{json.dumps(str(folder))}\n".encode())
        try:
            yield
            events.emit("finished")
        except BaseException as error:
            events.emit("failed" if isinstance(error, Exception) else "stopped", reason=describe(error))
            raise
        finally:
            if not self._has_caught_up() and not self._has_warned:
                events.emit("warning", message=self._trouble())

    def address(self, warn: Callable[[str], None]) -> dict[str, Any]:
        """Where MLflow has the run. Its values are None if it has not."""
        path, end = self._address, time.monotonic() + PATIENCE_SECONDS
        if self._process:
            while not path.exists() and self._process.poll() is None and time.monotonic() < end:
                time.sleep(POLL_SECONDS)
            if self._process.poll() or not path.exists():
                self._has_warned = True
                warn(self._trouble())
        return read_json(path) if path.exists() else dict.fromkeys(["tracking_uri", "run_id", "url"])

    def _has_caught_up(self) -> bool:
        if not self._process or not self._process.stdin:
            return True
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(PATIENCE_SECONDS)
        return self._process.returncode == 0

    def _trouble(self) -> str:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        cause = lines[-1] if lines else "It did not answer."
        where = without_password(tracking_uri())
        return f"MLflow at {where} did not get all of this run, but its folder is complete. {cause}"
