"""Where a cluster's executor sends jobs: to a Dask worker, or to this machine."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from distributed import Client, Future

from workbench.api.errors import describe
from workbench.workers import dask_agent
from workbench.workers.executor import JobError
from workbench.workers.local import LocalExecutor
from workbench.workers.shared_memory import Packed, Shared
from workbench.workers.versions import mismatch, versions


@dataclass(eq=False)
class SharedValue:
    """A stand-in for a shared value."""

    packed: Packed
    remote: Future | None = None


class WorkerGone(Exception):
    """The job has no result, through no known fault of its own."""


class WorkerPaused(Exception):
    """The job had not started, and would have waited with no cap on its time."""


class DaskSlots:
    """A Dask worker. Jobs are pinned to it, or Dask would queue them all where the data is."""

    def __init__(self, client: Client, address: str, slots: int) -> None:
        self.slots = slots
        self.fault = ""
        self.is_paused = False
        self._client = client
        self._address = address
        self._gone = asyncio.get_running_loop().create_future()
        self._agent: Future | None = None
        self._stored: dict[SharedValue, Future] = {}

    @property
    def is_removed(self) -> bool:
        return self._gone.done()

    async def check(self, versions_here: dict[str, str]) -> None:
        answers = await self._unless_lost(self._client.run(versions, workers=[self._address], on_error="return"))
        self.fault = mismatch(versions_here, answers[self._address])

    async def open(self, preload: Sequence[str]) -> None:
        self._agent = self._submit(dask_agent.start_agent, tuple(preload))
        await self._unless_lost(self._agent)

    async def run(self, call: bytes, values: dict[int, SharedValue], timeout: float) -> bytes:
        shared = {index: self._stored_copy(value) for index, value in values.items()}
        task = self._submit(dask_agent.run_job, self._agent, call, shared, timeout)
        waiting = asyncio.ensure_future(self._unless_lost(task))
        try:
            while not (await asyncio.wait([waiting], timeout=dask_agent.POLL_SECONDS))[0]:
                if self.is_paused and not await self._has_started(task):
                    raise WorkerPaused
            result = waiting.result()
        finally:
            waiting.cancel()
            task.release()  # which stops it, if it still runs
        if isinstance(result, JobError):
            raise result
        return result

    def remove(self) -> None:
        if not self.is_removed:
            self._gone.set_result(None)
        for task in filter(None, [self._agent, *self._stored.values()]):
            task.release()

    async def _has_started(self, task: Future) -> bool:
        answers = await self._unless_lost(self._client.run(dask_agent.has_started, task.key, workers=[self._address]))
        return answers[self._address]

    def _stored_copy(self, value: SharedValue) -> Future:
        """Jobs depend on the value's place in this worker's shared memory, so Dask may drop its own copy."""
        if value.remote is None:
            # As a task, the scheduler keeps it, and can make it again when the workers that held it are gone.
            arrays = [np.frombuffer(buffer, np.uint8) for buffer in value.packed]  # which Dask sends without copying
            value.remote = self._submit(tuple, arrays, is_pinned=False)
        if value not in self._stored:
            self._stored[value] = self._submit(dask_agent.store_value, self._agent, value.remote)
        return self._stored[value]

    def _submit(self, function: Callable[..., object], *arguments: object, is_pinned: bool = True) -> Future:
        key = f"workbench_{function.__name__}-{uuid.uuid4().hex}"
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return self._client.submit(
                function, *arguments, key=key, workers=[self._address], allow_other_workers=not is_pinned
            )

    async def _unless_lost(self, answer: Awaitable[Any]) -> Any:
        # Dask would wait for ever for a worker that has left. It fetches in batches, so no fetch may be cancelled.
        fetching = asyncio.ensure_future(answer)
        fetching.add_done_callback(lambda _: fetching.cancelled() or fetching.exception())  # or asyncio logs it
        await asyncio.wait([fetching, self._gone], return_when=asyncio.FIRST_COMPLETED)
        if not fetching.done():
            raise WorkerGone("It left the cluster.")
        if error := fetching.exception():
            self.fault = f"failed ({describe(error)})"
            raise WorkerGone(describe(error))
        return fetching.result()


class LocalSlots:
    """This machine, once the cluster is lost."""

    fault = ""
    is_removed = False

    def __init__(self, executor: LocalExecutor) -> None:
        self.slots = executor.slots
        self._executor = executor
        self._stored: dict[SharedValue, Shared] = {}

    async def run(self, call: bytes, values: dict[int, SharedValue], timeout: float) -> bytes:
        for value in set(values.values()) - self._stored.keys():
            self._stored[value] = self._executor.shared_memory.put(value.packed)
        job = self._executor.submit_pickled(call, {index: self._stored[one] for index, one in values.items()}, timeout)
        try:
            return await asyncio.wrap_future(job)
        finally:
            self._executor.cancel(job)
