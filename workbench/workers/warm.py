"""Workers that wait a little for the next search, since starting them takes longer than a small search does."""

import os
import sys
import threading
from collections.abc import Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from workbench.workers.executor import Executor
from workbench.workers.start import Runtime, open_runtime

IDLE_SECONDS = 5.0
MOST_USES = 50  # the data of each stays in a temporary file until the workers end


class IdleWorkers(NamedTuple):
    executor: Executor
    closing: ExitStack
    uses: int


_idle: dict[Hashable, IdleWorkers] = {}


@contextmanager
def warm_runtime(given: Mapping[str, Any]) -> Iterator[Runtime]:
    """Do as `open_runtime` does, but take over the local workers that this thread's last search left, if any."""
    key = (os.getpid(), threading.get_ident(), given.get("jobs"), *sys.path)
    is_local = given.get("scheduler") is None
    idle = _idle.pop(key, None) if is_local else None
    uses = idle.uses if idle else 0
    with ExitStack() as closing:
        if idle:
            closing.push(idle.closing)
            runtime = Runtime(idle.executor)
        else:
            runtime = closing.enter_context(open_runtime(given))
        yield runtime
        if is_local and uses < MOST_USES:
            _keep(key, IdleWorkers(runtime.executor, closing.pop_all(), uses + 1))


def _keep(key: Hashable, idle: IdleWorkers) -> None:
    _idle[key] = idle
    timer = threading.Timer(IDLE_SECONDS, _close, [key, idle])
    timer.daemon = True  # workers die with this process anyway
    timer.start()


def _close(key: Hashable, idle: IdleWorkers) -> None:
    if _idle.get(key) is not idle:
        return
    if taken := _idle.pop(key, None):  # a search may have taken them just now
        taken.closing.close()
