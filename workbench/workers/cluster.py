"""An Executor on a Dask cluster. If the cluster is lost, this machine takes over what is left."""

import asyncio
import logging
import pickle
import threading
import time
import uuid
import warnings
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, Self, cast

import cloudpickle

from workbench.api.errors import UserError, describe
from workbench.workers import outpost
from workbench.workers.executor import JobError, Value, WorkerLost
from workbench.workers.local import LocalExecutor
from workbench.workers.resources import usual_jobs
from workbench.workers.shelf import Shared, pack

CONNECT_SECONDS = 5
EMPTY_SECONDS = 15.0  # that the cluster may have no worker
CENSUS_SECONDS = 0.5
PACKAGES = ["ensemble-workbench", "numpy", "pandas", "pyarrow", "scipy", "scikit-learn", "optuna"]
PACKAGES += ["lightgbm", "xgboost", "xgboost-cpu"]


class Key(str):
    """A stand-in for a shared value."""


@dataclass
class Job:
    number: int
    call: bytes
    shared: dict[int, Key]
    timeout: float
    future: Future[Any]
    worker: str = ""
    remote: Any = None  # Dask's future, or the local one


class ClusterExecutor:
    """Jobs wait here, and go only to a worker with a free thread: Dask would queue them where their data is."""

    def __init__(self, scheduler: Any, preload: Sequence[str]) -> None:
        self.slots, self.busy_seconds, self.trouble = 1, 0.0, ""
        self._search, self._preload, self._numbers = uuid.uuid4().hex, preload, count()
        self._packed: dict[Key, list[Any]] = {}
        self._data: dict[Key, Any] = {}
        self._waiting: deque[Job] = deque()
        self._running: dict[int, Job] = {}
        self._threads: dict[str, int] = {}  # by the address of each worker that suits
        self._faults: dict[str, str] = {}  # by the address of each worker seen: why it does not suit
        self._lock, self._is_over = threading.RLock(), threading.Event()
        self._local: LocalExecutor | None = None
        self._on_shelf: dict[Key, Shared] = {}
        with ExitStack() as self._closing:
            self._client = self._connected(scheduler)
            self._wait_for_workers()
            self._closing = self._closing.pop_all()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._watcher.join()
        with self._lock:
            self._waiting.clear()
            self._running.clear()
        if not self.trouble:
            with suppress(Exception):  # a worker that cannot be told will close by itself
                self._ask(self._client.run, outpost.close, self._search, on_error="ignore")
        self._data.clear()
        self._closing.close()

    def share(self, value: Value) -> Value:
        key = Key(f"shared-{self._search}-{next(self._numbers)}")
        with self._lock:
            self._packed[key] = pack(value)
            if not self._local:
                # As a task, the scheduler keeps it, and can make it again when the workers that held it are gone.
                pickled = pickle.dumps([bytes(buffer) for buffer in self._packed[key]], 5)
                with warnings.catch_warnings(action="ignore"), suppress(Exception):  # the watcher will notice
                    self._data[key] = self._client.submit(pickle.loads, pickled, key=str(key))
        return cast(Value, key)

    def submit(self, job: Callable[..., Value], *arguments: Any, timeout: float) -> Future[Value]:
        shared = {place: one for place, one in enumerate(arguments) if isinstance(one, Key)}
        call = cloudpickle.dumps((job, [None if isinstance(one, Key) else one for one in arguments]))
        future: Future[Value] = Future()
        with self._lock:
            self._waiting.append(Job(next(self._numbers), call, shared, timeout, future))
            self._dispatch()
        return future

    def cancel(self, future: Future[Any]) -> None:
        with self._lock:
            job = next((job for job in self._running.values() if job.future is future), None)
            if future.cancel() and job:
                if self._local:
                    self._local.cancel(job.remote)
                else:
                    stopping = outpost.stop_job, self._search, job.number
                    self._client.loop.add_callback(self._client.run, *stopping, workers=[job.worker], on_error="ignore")

    def _connected(self, scheduler: Any) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise UserError("--scheduler needs Dask. Install ensemble-workbench with the extra [dask].") from None
        if isinstance(scheduler, Client):
            return scheduler
        # We report a lost cluster ourselves, in one line.
        logger = logging.getLogger("distributed")
        self._closing.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        try:
            with warnings.catch_warnings(action="ignore"):
                client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception as error:
            raise UserError(f"Cannot reach a Dask scheduler at {scheduler}. {describe(error)}") from None
        self._closing.callback(_close, client)
        return client

    def _wait_for_workers(self) -> None:
        end = time.monotonic() + EMPTY_SECONDS
        while not self._census():
            if any(self._faults.values()):
                break
            if time.monotonic() > end:
                raise UserError("The Dask cluster has no workers. Start some with `dask worker`.")
            time.sleep(CENSUS_SECONDS)
        for address, fault in self._faults.items():
            if fault:
                raise UserError(f"The Dask worker at {address} {fault}. Install the same versions everywhere.")

    def _ask(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """A question to the cluster that cannot hang."""

        async def asking() -> Any:
            return await asyncio.wait_for(method(*arguments, **options), 2 * CONNECT_SECONDS)

        return self._client.sync(asking)

    def _census(self) -> bool:
        """Whether any worker suits. One that joins with other versions gets no jobs."""
        threads = self._ask(self._client.nthreads)
        if new := [address for address in threads if address not in self._faults]:
            ours = _versions(PACKAGES)
            # By value, so that a worker without workbench can answer too.
            asked = self._ask(self._client.run, _by_value(_versions), PACKAGES, workers=new, on_error="ignore")
            for address, theirs in asked.items():
                others = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
                changes = ", ".join(f"{n} {theirs.get(n, 'missing')} (here: {ours.get(n, 'missing')})" for n in others)
                self._faults[address] = changes and f"has {changes}"
        with self._lock:
            self._threads = {address: size for address, size in threads.items() if self._faults.get(address) == ""}
            self.slots = max(sum(self._threads.values()), 1)
        return bool(self._threads)

    def _watch(self) -> None:
        last_seen = time.monotonic()
        while not self._is_over.wait(CENSUS_SECONDS):
            try:
                if self._client.status != "running":
                    raise ConnectionError
                last_seen = time.monotonic() if self._census() else last_seen
            except Exception:
                return self._take_over("The Dask scheduler was lost")
            if time.monotonic() - last_seen > EMPTY_SECONDS:
                return self._take_over("The Dask cluster lost all its workers")
            with self._lock:
                # Dask would wait for a worker that has left, so its jobs go back in the queue.
                for job in [job for job in self._running.values() if job.worker not in self._threads]:
                    self._requeue(job)
                self._dispatch()

    def _take_over(self, trouble: str) -> None:
        with self._lock:
            self.trouble, self._local = trouble, self._closing.enter_context(LocalExecutor(usual_jobs(), self._preload))
            self.slots = self._local.slots
            for job in list(self._running.values()):
                self._requeue(job)
            self._dispatch()

    def _requeue(self, job: Job) -> None:
        del self._running[job.number]
        job.number, job.remote = next(self._numbers), None
        self._waiting.appendleft(job)

    def _dispatch(self) -> None:
        while self._waiting:
            free = Counter(self._threads) - Counter(job.worker for job in self._running.values())
            if not free and not self._local:
                return
            if (job := self._waiting.popleft()).future.cancelled():
                continue
            try:
                job.remote = self._start_here(job, self._local) if self._local else self._send(job, free)
            except Exception:  # the scheduler is gone, and the watcher will notice
                self._waiting.appendleft(job)
                return
            self._running[job.number] = job
            job.remote.add_done_callback(lambda remote, number=job.number: self._on_done(number, remote))

    def _send(self, job: Job, free: Counter[str]) -> Any:
        job.worker = free.most_common(1)[0][0]
        shared = {place: str(key) for place, key in job.shared.items()}
        arguments = self._search, tuple(self._preload), job.number, job.call, job.timeout, shared
        with warnings.catch_warnings(action="ignore"):  # of a large call
            return self._client.submit(
                outpost.run_job,
                *arguments,
                *(self._data[key] for key in job.shared.values()),
                key=f"job-{self._search}-{job.number}",
                workers=[job.worker],
            )

    def _start_here(self, job: Job, local: LocalExecutor) -> Future[Any]:
        for key in set(job.shared.values()) - self._on_shelf.keys():
            self._on_shelf[key] = local.shelf.put(self._packed[key])
        places = {place: self._on_shelf[key] for place, key in job.shared.items()}
        return local.submit_pickled(job.call, places, job.timeout, lambda result: (result, 0.0))

    def _on_done(self, number: int, remote: Any) -> None:
        # Fetching can block, and Dask calls back from a single thread.
        threading.Thread(target=self._fetch, args=[number, remote], daemon=True).start()

    def _fetch(self, number: int, remote: Any) -> None:
        try:
            result, seconds = remote.result()
        except JobError as error:
            result, seconds = error, 0.0
        except BaseException as error:
            if not self._local and self._is_over.wait(4 * CENSUS_SECONDS):  # time for the watcher to find a cause
                return
            result, seconds = WorkerLost(f"The cluster could not run it. {describe(error)}"), 0.0
        with self._lock:
            job = self._running.pop(number, None)
            self.busy_seconds += seconds
            self._dispatch()
            if not job or not job.future.set_running_or_notify_cancel():
                return
        try:
            if isinstance(result, JobError):
                raise result
            job.future.set_result(pickle.loads(result))
        except Exception as error:
            job.future.set_exception(error if isinstance(error, JobError) else JobError(describe(error)))


def _close(client: Any) -> None:
    with suppress(Exception):
        client.close(timeout=2)


def _versions(packages: Sequence[str]) -> dict[str, str]:
    import platform
    from importlib.metadata import distributions

    found = {name: one.version for name in packages for one in list(distributions(name=name))[:1]}
    return found | {"Python": ".".join(platform.python_version_tuple()[:2])}


def _by_value(function: Any) -> Any:
    """A copy that no module holds, which cloudpickle therefore sends whole."""
    return type(function)(function.__code__, {}, function.__name__)
