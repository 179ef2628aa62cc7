"""Long-lived, killable worker processes on this machine."""

import pickle
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Self, cast

import cloudpickle

from workbench.api.errors import describe
from workbench.workers.executor import JobError, JobTimeout, Value, WorkerLost
from workbench.workers.nursery import Nursery, kill
from workbench.workers.serve import Shared


@dataclass(frozen=True)
class Job:
    call: bytes
    shared: dict[int, bytes]
    timeout: float
    future: Future[Any]


class Worker:
    """One process, which takes one job at a time."""

    def __init__(self, nursery: Nursery) -> None:
        self._nursery = nursery
        self._pid, self._line = nursery.fork()
        self._stream = self._line.makefile("rwb")
        self._holds: set[int] = set()
        self.is_dead = False

    def run(self, job: Job) -> Any:
        news = {number: value for number, value in job.shared.items() if number not in self._holds}
        self._holds.update(news)
        alarm = threading.Timer(job.timeout, self.kill)
        alarm.start()
        try:
            pickle.dump((news, job.call), self._stream, pickle.HIGHEST_PROTOCOL)
            self._stream.flush()
            failure, result = pickle.load(self._stream)
        except (OSError, EOFError, pickle.UnpicklingError):
            if self.is_dead:
                raise JobTimeout(f"It did not finish within {job.timeout:.3g} s, and was stopped.") from None
            self.is_dead = True
            code = self._nursery.bury(self._pid)
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            self._pid = 0
            raise WorkerLost(f"It crashed its worker process ({cause}).") from None
        finally:
            alarm.cancel()
        if failure is not None:
            raise JobError(failure)
        return pickle.loads(result)

    def kill(self) -> None:
        if not self.is_dead:
            self.is_dead = True
            kill(self._pid)
            with suppress(OSError):  # a process that it forked may have escaped with the other end
                self._line.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._line, self._stream:
            pass
        if self._pid:
            with suppress(WorkerLost):
                self._nursery.bury(self._pid)


class LocalExecutor:
    """An Executor with one thread a slot, each keeping a worker and feeding it from one queue."""

    def __init__(self, slots: int, preload: Sequence[str] = ()) -> None:
        """`preload` are modules to import once for all workers. That starts at once."""
        self.slots = slots
        self.busy_seconds = 0.0
        self._nursery = Nursery(preload)
        self._queue: SimpleQueue[Job | None] = SimpleQueue()
        self._shared: list[bytes] = []
        self._running: dict[Worker, Future[Any]] = {}  # each worker's latest job
        self._lock = threading.Lock()
        self._is_closed = False
        self._threads = [threading.Thread(target=self._tend, daemon=True) for _ in range(slots)]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._is_closed = True
            for worker in self._running:
                worker.kill()
        if not self._running:  # it may still be importing, and bad input must not wait for that
            self._nursery.stop()
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            thread.join()
        self._nursery.stop()
        self._nursery.close()

    def share(self, value: Value) -> Value:
        self._shared.append(cloudpickle.dumps(value))
        return cast(Value, Shared(len(self._shared) - 1))

    def submit(self, job: Callable[..., Value], *arguments: Any, timeout: float) -> Future[Value]:
        shared = {int(a): self._shared[a] for a in arguments if isinstance(a, Shared)}
        future: Future[Value] = Future()
        self._queue.put(Job(cloudpickle.dumps((job, arguments)), shared, timeout, future))
        return future

    def cancel(self, future: Future[Any]) -> None:
        with self._lock:
            if not future.cancel() and not future.done():
                for worker, running in self._running.items():
                    if running is future:
                        worker.kill()

    def renew(self) -> None:
        """Replace every worker with one that has run nothing. No job may be running."""
        with self._lock:
            for worker in self._running:
                worker.kill()

    def _tend(self) -> None:
        worker = None
        while job := self._queue.get():
            try:
                if worker is None or worker.is_dead:
                    self._retire(worker)
                    worker = None
                    worker = Worker(self._nursery)
                with self._lock:
                    if self._is_closed:
                        job.future.cancel()
                    if not job.future.set_running_or_notify_cancel():
                        continue
                    self._running[worker] = job.future
                job.future.set_result(self._timed(worker, job))
            except Exception as error:
                if not job.future.cancelled():
                    job.future.set_exception(error if isinstance(error, JobError) else JobError(describe(error)))
        self._retire(worker)

    def _timed(self, worker: Worker, job: Job) -> Any:
        began = time.monotonic()
        try:
            return worker.run(job)
        finally:
            with self._lock:
                self.busy_seconds += time.monotonic() - began

    def _retire(self, worker: Worker | None) -> None:
        if worker:
            with self._lock:
                self._running.pop(worker, None)
            worker.close()
