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
from workbench.workers.shelf import Shared

KEPT_VALUES = 4


def serve(line: socket.socket, shelf: int) -> None:
    with suppress(OSError):  # when memory runs out, the kernel should kill a worker and spare the search
        Path("/proc/self/oom_score_adj").write_text("1000")
    fetch = lru_cache(KEPT_VALUES)(lambda shared: shared.load(shelf))
    with line.makefile("rwb") as stream:
        while True:  # until the line ends
            call, shared = pickle.load(stream)
            pickle.dump(_run(call, shared, fetch), stream, pickle.HIGHEST_PROTOCOL)
            stream.flush()


def _run(call: bytes, shared: dict[int, Shared], fetch: Callable[[Shared], Any]) -> tuple[str | None, bytes | None]:
    """What went wrong, or else the pickled result. `shared` are the arguments that the call leaves out, by place."""
    try:
        job, arguments = pickle.loads(call)
        given = [fetch(shared[place]) if place in shared else one for place, one in enumerate(arguments)]
        return None, cloudpickle.dumps(job(*given))
    except BaseException as error:  # a plugin's sys.exit() too
        return describe(error), None
