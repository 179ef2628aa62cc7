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
from workbench.workers import outpost
from workbench.workers.executor import JobError
from workbench.workers.local import LocalExecutor
from workbench.workers.shelf import Shared
from workbench.workers.versions import mismatch, versions


@dataclass(eq=False)
class Parcel:
    """A stand-in for a shared value."""

    packed: list[Any]
    remote: Future | None = None


class PostLost(Exception):
    """The job has no result, through no known fault of its own."""


class RemotePost:
    """A Dask worker. Jobs are pinned to it, or Dask would queue them all where the data is."""

    def __init__(self, client: Client, address: str, slots: int) -> None:
        self.slots, self.fault = slots, ""
        self._client, self._address = client, address
        self._gone = asyncio.get_running_loop().create_future()
        self._outpost: Future | None = None
        self._stock: dict[Parcel, Future] = {}

    @property
    def is_dismissed(self) -> bool:
        return self._gone.done()

    async def check(self, versions_here: dict[str, str]) -> None:
        answers = await self._unless_lost(self._client.run(versions, workers=[self._address], on_error="return"))
        self.fault = mismatch(versions_here, answers[self._address])

    async def open(self, preload: Sequence[str]) -> None:
        self._outpost = self._submit(outpost.open_outpost, tuple(preload))
        await self._unless_lost(self._outpost)

    async def run(self, call: bytes, parcels: dict[int, Parcel], timeout: float) -> bytes:
        shared = {place: self._stocked(parcel) for place, parcel in parcels.items()}
        task = self._submit(outpost.run_job, self._outpost, call, shared, timeout)
        try:
            result = await self._unless_lost(task)
        finally:
            task.release()  # which stops it, if it still runs
        if isinstance(result, JobError):
            raise result
        return result

    def dismiss(self) -> None:
        if not self.is_dismissed:
            self._gone.set_result(None)
        for task in filter(None, [self._outpost, *self._stock.values()]):
            task.release()

    def _stocked(self, parcel: Parcel) -> Future:
        """Jobs depend on the value's place on this worker's shelf, so Dask may drop its copy, and sends no other."""
        if parcel.remote is None:
            # As a task, the scheduler keeps it, and can make it again when the workers that held it are gone.
            arrays = [np.frombuffer(buffer, np.uint8) for buffer in parcel.packed]  # which Dask sends without copying
            parcel.remote = self._submit(tuple, arrays, is_pinned=False)
        if parcel not in self._stock:
            self._stock[parcel] = self._submit(outpost.stock, self._outpost, parcel.remote)
        return self._stock[parcel]

    def _submit(self, function: Callable[..., Any], *arguments: Any, is_pinned: bool = True) -> Future:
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
            raise PostLost("It left the cluster.")
        if error := fetching.exception():
            self.fault = f"failed ({describe(error)})"
            raise PostLost(describe(error))
        return fetching.result()


class HomePost:
    """This machine, once the cluster is lost."""

    fault, is_dismissed = "", False

    def __init__(self, executor: LocalExecutor) -> None:
        self.slots, self._executor = executor.slots, executor
        self._stock: dict[Parcel, Shared] = {}

    async def run(self, call: bytes, parcels: dict[int, Parcel], timeout: float) -> bytes:
        for parcel in set(parcels.values()) - self._stock.keys():
            self._stock[parcel] = self._executor.shelf.put(parcel.packed)
        job = self._executor.submit_pickled(call, {place: self._stock[one] for place, one in parcels.items()}, timeout)
        try:
            return await asyncio.wrap_future(job)
        finally:
            self._executor.cancel(job)
