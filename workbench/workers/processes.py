"""What all of workbench's child processes have in common, on any system."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, BinaryIO, Protocol

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "LOKY_MAX_CPU_COUNT"], "1"
)
# For Popen: Ctrl-C is for the parent to handle.
if sys.platform == "win32":
    APART: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    APART: dict[str, Any] = {"start_new_session": True}


@dataclass(frozen=True)
class WorkerProcess:
    requests: IO[bytes]
    replies: IO[bytes]
    kill: Callable[[], None]  # with any processes that a plugin started. Reading from it then ends
    reap: Callable[[], int]  # kill it if it still lives, and give its exit code


class Starter(Protocol):
    """A way to start workers."""

    def start(self) -> WorkerProcess:
        """Return a new worker, once it has imported the libraries."""

    def stop(self) -> None:
        """Make any `start` return soon: bad input must not wait for imports."""

    def close(self) -> None:
        """End the starter's own processes. Every worker must have been reaped."""


def start_module(module: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Start a fresh interpreter that finds the same packages. multiprocessing would run the user's script again."""
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    return subprocess.Popen([sys.executable, "-P", "-m", module, *arguments], env=environment, **APART, **options)


def private_stdin() -> BinaryIO:
    """Take standard input, so that nothing else reads it. On Windows, loading a library waits for any read on it."""
    stream = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return stream


def kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
