"""Reaching a Dask scheduler."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from distributed import Client, Future

from workbench.api.errors import UserError, describe

CONNECT_SECONDS = 5
TASKS_A_THREAD = 10  # by default, Dask counts half a second for a new task, and wants a thread for every five


def demand(client: Client, threads: int) -> list[Future]:
    """Submit tasks that no worker can run. Our jobs wait in the client, so an adaptive cluster would see no work."""
    return client.map(int, range(TASKS_A_THREAD * threads), key="workbench_demand", pure=False, resources={"never": 1})


@contextmanager
def connected(scheduler: str | Client) -> Iterator[Client]:
    """Open a client of our own, even beside the user's: closing it frees all that the search had on the cluster."""
    with ExitStack() as closing:
        if not isinstance(scheduler, str | Client):
            raise UserError(f"Give the scheduler as an address or a distributed.Client, not as {scheduler!r}.")
        if not scheduler:  # Dask would start a cluster of its own
            raise UserError("--scheduler needs an address, such as tcp://HOST:8786.")
        if isinstance(scheduler, Client):
            if scheduler.status != "running":
                raise UserError("The Dask client is not connected to a scheduler.")
            address, security = scheduler.scheduler.address, scheduler.security
        else:
            address, security = scheduler, None
            for logger in map(logging.getLogger, ["distributed", "distributed.client"]):  # each has its own level
                closing.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL + 1)  # we report a lost cluster ourselves, in one line
        try:
            with warnings.catch_warnings(action="ignore"):  # and other versions too
                client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, security=security)
        except Exception as error:
            raise UserError(f"Cannot reach a Dask scheduler at {address}. {describe(error)}") from None
        try:
            yield client
        finally:
            with suppress(Exception):
                client.close(timeout=2)
