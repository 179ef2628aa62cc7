"""The process that workers are forked from.

It imports the libraries once, so a worker starts, and a killed one is replaced, in milliseconds. It is a
fresh interpreter that never computes: forking hangs after OpenMP has run, and multiprocessing's own fork
server would run the user's script again.
"""

import gc
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from workbench.workers.executor import WorkerLost
from workbench.workers.serve import serve

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "LOKY_MAX_CPU_COUNT"], "1"
)
NUMBER = struct.Struct("i")


class ForkServerLost(WorkerLost):
    """No worker can start here any more, whatever the job."""


class ForkServer:
    """The parent's side. A request with a socket forks a worker, and one with a process id reaps it."""

    def __init__(self, preload: Sequence[str], shared_memory: int) -> None:
        self._line, theirs = socket.socketpair()
        self._lock = threading.Lock()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(shared_memory), *preload],
                pass_fds=[shared_memory],
                stdin=theirs.fileno(),
                stdout=2,  # plugins may print, even from native code
                env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )

    def fork(self) -> tuple[int, socket.socket]:
        """A new worker's process id, and the line to it."""
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                return self._ask(0, [theirs.fileno()]), ours
            except WorkerLost:
                ours.close()
                raise

    def reap(self, worker: int) -> int:
        """Kill a worker if it still lives, and give its exit code."""
        return self._ask(worker, [])

    def stop(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self._process.wait()
        self._line.close()

    def _ask(self, number: int, files: list[int]) -> int:
        with self._lock:
            try:
                socket.send_fds(self._line, [NUMBER.pack(number)], files)
                return NUMBER.unpack(self._line.recv(NUMBER.size))[0]
            except (OSError, struct.error):
                raise ForkServerLost("The process that starts workers has died.") from None


def kill(worker: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(worker, signal.SIGKILL)  # with any processes that a plugin started


def _main(shared_memory: int, preload: Sequence[str]) -> None:
    line = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr
    gc.disable()  # collecting takes a quarter of the time of these imports
    for module in preload:
        with suppress(Exception):  # the job that needs it will say what is wrong
            import_module(module)
    gc.freeze()
    gc.enable()
    warnings.simplefilter("ignore")  # a search tries poor settings on purpose, and libraries warn of each
    workers: set[int] = set()
    try:
        while True:
            request, files, _, _ = socket.recv_fds(line, NUMBER.size, 1)
            if files:
                workers.add(answer := _fork(line, files[0], shared_memory))
            else:
                workers.remove(worker := NUMBER.unpack(request)[0])
                kill(worker)
                answer = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
            line.sendall(NUMBER.pack(answer))
    finally:  # the line ends when the parent does, even by kill -9
        for worker in workers:
            kill(worker)
        os._exit(0)


def _fork(line: socket.socket, file: int, shared_memory: int) -> int:
    with socket.socket(fileno=file) as to_parent:
        to_parent.set_inheritable(False)
        if worker := os.fork():
            os.setpgid(worker, worker)
            return worker
        try:
            line.close()
            serve(to_parent, shared_memory)
        finally:
            os._exit(0)


if __name__ == "__main__":
    _main(int(sys.argv[1]), sys.argv[2:])
