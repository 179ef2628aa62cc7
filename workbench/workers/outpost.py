"""What runs inside a Dask worker: killable processes of its own, since Dask cannot stop a running task."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from workbench.workers.executor import JobError
from workbench.workers.local import LocalExecutor
from workbench.workers.shelf import Shared

ABANDONED_SECONDS = 600.0

_lock = threading.Lock()
_outposts: dict[str, "Outpost"] = {}  # by search


class Outpost:
    def __init__(self, slots: int, preload: Sequence[str]) -> None:
        self.executor = LocalExecutor(slots, preload)
        self.shared: dict[str, Shared] = {}
        self.jobs: dict[int, Future[bytes]] = {}
        self.used = time.monotonic()


def run_job(
    search: str, preload: Sequence[str], number: int, call: bytes, timeout: float, shared: dict[int, str], *packed: Any
) -> tuple[bytes | JobError, float]:
    """The pickled result or the fault, and the seconds taken. `packed` holds the values that `shared` names."""
    from distributed import get_worker

    with _lock:
        if search not in _outposts:
            _outposts[search] = Outpost(get_worker().state.nthreads, preload)
            threading.Thread(target=_close_when_abandoned, args=[search], daemon=True).start()
        outpost = _outposts[search]
        for key, buffers in zip(shared.values(), packed, strict=True):
            if key not in outpost.shared:
                outpost.shared[key] = outpost.executor.shelf.put(buffers)
        places = {place: outpost.shared[key] for place, key in shared.items()}
        job = outpost.jobs[number] = outpost.executor.submit_pickled(call, places, timeout)
    began = time.monotonic()
    try:
        return job.result(), time.monotonic() - began
    except JobError as error:
        return error, time.monotonic() - began
    finally:
        outpost.used = time.monotonic()
        outpost.jobs.pop(number, None)


def stop_job(search: str, number: int) -> None:
    if (outpost := _outposts.get(search)) and (job := outpost.jobs.get(number)):
        outpost.executor.cancel(job)


def close(search: str) -> None:
    if outpost := _outposts.pop(search, None):
        outpost.executor.__exit__()


def _close_when_abandoned(search: str) -> None:
    """A search that was killed never says that it is over."""
    while outpost := _outposts.get(search):
        if not outpost.jobs and time.monotonic() - outpost.used > ABANDONED_SECONDS:
            close(search)
        time.sleep(5)
