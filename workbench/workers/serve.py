"""A worker process: it reads jobs from a socket, and writes their results to it."""

import pickle
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle

from workbench.api.errors import describe
from workbench.workers.shared_memory import Shared

KEPT_VALUES = 4


def serve(line: socket.socket, shared_memory: int) -> None:
    with suppress(OSError):  # when memory runs out, the kernel should kill a worker and spare the search
        Path("/proc/self/oom_score_adj").write_text("1000")
    fetch = lru_cache(KEPT_VALUES)(lambda shared: shared.load(shared_memory))
    with line.makefile("rwb") as stream:
        while True:  # until the line ends
            call, shared = pickle.load(stream)
            pickle.dump(_run(call, shared, fetch), stream, pickle.HIGHEST_PROTOCOL)
            stream.flush()


def _run(call: bytes, shared: dict[int, Shared], fetch: Callable[[Shared], Any]) -> tuple[str | None, bytes | None]:
    """What went wrong, or else the pickled result. `shared` are the arguments that the call leaves out, by index."""
    try:
        job, arguments = pickle.loads(call)
        given = [fetch(shared[index]) if index in shared else one for index, one in enumerate(arguments)]
        return None, cloudpickle.dumps(job(*given))
    except BaseException as error:  # a plugin's sys.exit() too
        return describe(error), None
