"""Workers that wait a little for the next search, since starting them takes longer than a small search does."""

import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from workbench.workers.executor import Executor
from workbench.workers.start import Runtime, open_runtime

IDLE_SECONDS = 5.0
MOST_USES = 50  # the data of each stays in a temporary file until the workers end

_idle: dict[tuple[Any, ...], tuple[Executor, ExitStack, int]] = {}


@contextmanager
def warm_runtime(given: Mapping[str, Any]) -> Iterator[Runtime]:
    key, is_local = (os.getpid(), threading.get_ident(), given.get("jobs"), *sys.path), given.get("scheduler") is None
    with ExitStack() as stack:
        if is_local and (waiting := _idle.pop(key, None)):
            runtime, uses = Runtime(waiting[0]), waiting[2]
            stack.push(waiting[1])
        else:
            runtime, uses = stack.enter_context(open_runtime(given)), 0
        yield runtime
        if is_local and uses < MOST_USES:
            _idle[key] = waiting = runtime.executor, stack.pop_all(), uses + 1
            timer = threading.Timer(IDLE_SECONDS, _close, [key, waiting])
            timer.daemon = True  # workers die with this process anyway
            timer.start()


def _close(key: tuple[Any, ...], waiting: tuple[Executor, ExitStack, int]) -> None:
    if _idle.get(key) is waiting and (taken := _idle.pop(key, None)):
        taken[1].close()
