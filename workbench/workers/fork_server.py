"""The process that workers are forked from.

It imports the libraries once, so a worker starts, and a killed one is replaced, in milliseconds. It is a
fresh interpreter that never computes, since forking hangs after OpenMP has run.
"""

import os
import socket
import struct
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from workbench.workers.executor import CannotStart
from workbench.workers.processes import WorkerProcess, kill_group, private_stdin, start_module
from workbench.workers.serve import import_libraries, serve

NUMBER = struct.Struct("i")


class ForkServer:
    """The parent's side. A request with a socket and the shared memory forks a worker. One with its id reaps it."""

    def __init__(self, preload: Sequence[str], shared_memory: int) -> None:
        self._shared_memory = shared_memory
        self._line, theirs = socket.socketpair()
        self._lock = threading.Lock()
        self._has_forked = False
        with theirs:
            # Plugins may print, even from native code, and that belongs on standard error.
            self._process = start_module(__name__, *preload, stdin=theirs.fileno(), stdout=2)

    def start(self) -> WorkerProcess:
        ours, theirs = socket.socketpair()
        with ours, theirs:  # ours stays open for as long as its stream does
            worker = self._ask(0, [theirs.fileno(), self._shared_memory])
            stream = ours.makefile("rwb")
            self._has_forked = True

        def kill() -> None:
            kill_group(worker)
            with suppress(OSError):  # a process that it forked may have escaped with the other end
                ours.shutdown(socket.SHUT_RDWR)

        def reap() -> int:
            with suppress(OSError):
                stream.close()
            return self._ask(worker, [])

        return WorkerProcess(stream, stream, kill, reap)  # type: ignore[arg-type]

    def stop(self) -> None:
        if not self._has_forked:  # it may still be importing
            self._process.kill()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._line.close()

    def _ask(self, number: int, files: list[int]) -> int:
        with self._lock:
            try:
                socket.send_fds(self._line, [NUMBER.pack(number)], files)
                return NUMBER.unpack(self._line.recv(NUMBER.size))[0]
            except (OSError, struct.error):
                raise CannotStart("The process that starts workers has died.") from None


def _main(preload: Sequence[str]) -> None:
    with private_stdin() as given:
        line = socket.socket(fileno=os.dup(given.fileno()))
    sys.stdout = sys.stderr
    import_libraries(preload)
    workers: set[int] = set()
    try:
        while True:
            request, files, _, _ = socket.recv_fds(line, NUMBER.size, 2)
            if files:
                answer = _fork(line, *files)
                workers.add(answer)
            else:
                (worker,) = NUMBER.unpack(request)
                workers.remove(worker)
                kill_group(worker)
                answer = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
            line.sendall(NUMBER.pack(answer))
    finally:  # the line ends when the parent does, even by kill -9
        for worker in workers:
            kill_group(worker)
        os._exit(0)


def _fork(line: socket.socket, file: int, shared_memory: int) -> int:
    with socket.socket(fileno=file) as to_parent:
        to_parent.set_inheritable(False)
        if worker := os.fork():
            os.setpgid(worker, worker)
            os.close(shared_memory)
            return worker
        try:
            line.close()
            serve(to_parent.makefile("rb"), to_parent.makefile("wb"), shared_memory)
        finally:
            os._exit(0)


if __name__ == "__main__":
    _main(sys.argv[1:])
