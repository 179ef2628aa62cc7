"""Workers that are each an interpreter of their own: Windows cannot fork, and macOS may abort a process that does.

Each imports the libraries for itself, so a killed one takes seconds to replace. Loky does not serve: killing one of its
jobs breaks its pool.
"""

import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from subprocess import DEVNULL, PIPE, Popen

from workbench.workers import guard
from workbench.workers.executor import CannotStart
from workbench.workers.processes import WorkerProcess, private_stdin, start_module
from workbench.workers.serve import import_libraries, serve

READY = b"The worker is ready.\n"


class Spawner:
    """The parent's side. The first workers start at once, and import while the parent does."""

    def __init__(self, preload: Sequence[str], shared_memory: str, count: int) -> None:
        self._arguments = [shared_memory, *preload]
        self._lock = threading.Lock()
        self._guard = start_module(guard.__name__, shared_memory, stdin=PIPE, stdout=DEVNULL, bufsize=0)
        self._alive: set[Popen[bytes]] = set()
        self._is_stopped = False
        self._unused = [self._spawn() for _ in range(count)]

    def start(self) -> WorkerProcess:
        with self._lock:
            if self._is_stopped:
                raise CannotStart("The workers have been stopped.")
            process = self._unused.pop() if self._unused else self._spawn()
        assert process.stdin and process.stdout
        if not any(line.endswith(READY) for line in process.stdout):  # an interpreter may print as it starts
            raise CannotStart(f"A worker process could not start (exit code {self._reap(process)}).")
        kill = partial(guard.kill_family, process.pid)
        return WorkerProcess(process.stdin, process.stdout, kill, partial(self._reap, process))

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            for process in self._alive:
                guard.kill_family(process.pid)

    def close(self) -> None:
        for process in self._unused:
            self._reap(process)
        self._guard.communicate()

    def _spawn(self) -> Popen[bytes]:
        process = start_module(__spec__.name, *self._arguments, stdin=PIPE, stdout=PIPE)
        self._alive.add(process)
        self._tell_guard(f"+{process.pid}")
        return process

    def _reap(self, process: Popen[bytes]) -> int:
        with self._lock:
            guard.kill_family(process.pid)
            self._alive.discard(process)
            self._tell_guard(f"-{process.pid}")
        with suppress(OSError), process:  # which closes its pipes
            pass
        return process.wait()

    def _tell_guard(self, line: str) -> None:
        assert self._guard.stdin
        with suppress(OSError):
            self._guard.stdin.write(f"{line}\n".encode())


def _main(shared_memory: str, preload: Sequence[str]) -> None:
    requests = private_stdin()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # plugins may print, even from native code
    sys.stdout = sys.stderr
    if sys.platform != "win32":  # a process that a plugin forks must not keep the parent waiting for a reply
        os.register_at_fork(after_in_child=lambda: os.dup2(2, replies.fileno()))
    try:
        import_libraries(preload)
        with open(shared_memory, "rb") as file:
            replies.write(READY)
            replies.flush()
            serve(requests, replies, file.fileno())
    finally:
        os._exit(0)


if __name__ == "__main__":
    _main(sys.argv[1], sys.argv[2:])
