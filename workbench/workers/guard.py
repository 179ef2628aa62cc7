"""A small process that cleans up after spawned workers when their parent ends, even by kill -9.

Workers could not see to that themselves, since a plugin may hang while it holds the interpreter's lock.
It reads lines such as `+123` and `-123`, which say that a worker has started or ended.
"""

import os
import sys
import time
from contextlib import suppress

import psutil

from workbench.workers.processes import kill_group

REMOVING_SECONDS = 5.0


def kill_family(worker: int) -> None:
    with suppress(psutil.Error):
        process = psutil.Process(worker)
        for member in [*process.children(recursive=True), process][::-1]:
            with suppress(psutil.Error):
                member.kill()
    kill_group(worker)  # which also finds those whose parent has gone


def _main(shared_memory: str) -> None:
    workers: set[int] = set()
    for line in sys.stdin:
        if line.startswith("+"):
            workers.add(int(line[1:]))
        else:
            workers.discard(int(line[1:]))
    for worker in workers:
        kill_family(worker)
    end = time.monotonic() + REMOVING_SECONDS
    while os.path.exists(shared_memory) and time.monotonic() < end:
        try:
            os.remove(shared_memory)
        except PermissionError:  # on Windows, until the last process that has it open is gone
            time.sleep(0.05)


if __name__ == "__main__":
    _main(sys.argv[1])
