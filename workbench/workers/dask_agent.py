"""What runs inside a Dask worker: killable processes of its own, since Dask cannot stop a running task.

An agent and its jobs last for as long as Dask wants their tasks, so a search that is killed leaves nothing behind.
"""

import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import wait

from distributed import Reschedule, Status, Worker, get_worker

from workbench.workers.executor import CannotStart, JobError
from workbench.workers.local import LocalExecutor
from workbench.workers.shared_memory import Packed, Shared

POLL_SECONDS = 0.1

_agents: dict[str, LocalExecutor] = {}  # by the key of the task that opened each


def start_agent(preload: Sequence[str]) -> str:
    """Start an agent in this Dask worker, and return its name once it has imported the libraries."""
    worker = get_worker()
    name = str(worker.get_current_task())
    executor = _agents[name] = LocalExecutor(worker.state.nthreads, preload)

    def keep() -> None:
        with executor:
            while _are_wanted(worker, name):
                time.sleep(POLL_SECONDS)
            del _agents[name]

    threading.Thread(target=keep, daemon=True).start()
    executor.submit(os.getpid, timeout=60).result()
    return name


def store_value(agent: str, packed: Packed) -> Shared:
    return _agents[agent].shared_memory.put(packed)


def run_job(agent: str, call: bytes, shared: dict[int, Shared], timeout: float) -> bytes | JobError:
    """Return the pickled result, or the job's own fault. It raises only where the fault is this worker's."""
    worker = get_worker()
    key = str(worker.get_current_task())
    executor = _agents[agent]
    job = executor.submit_pickled(call, shared, timeout)
    while not wait([job], POLL_SECONDS).done and _are_wanted(worker, key, agent):
        pass
    if not _are_wanted(worker, key, agent):
        executor.cancel(job)
        raise Reschedule  # it was cancelled, or this worker is leaving
    try:
        return job.result()
    except CannotStart:
        raise
    except JobError as error:
        return error


def has_started(key: str, dask_worker: Worker) -> bool:
    task = dask_worker.state.tasks.get(key)
    return bool(task and task.state in ("executing", "memory", "error"))


def _are_wanted(worker: Worker, *keys: str) -> bool:
    tasks = map(worker.state.tasks.get, keys)
    is_closing = worker.status in (Status.closing, Status.closed)
    return not is_closing and all(task and task.state in ("executing", "memory") for task in tasks)
