"""What a search asks of the place where its jobs run."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

Value = TypeVar("Value")


class JobError(Exception):
    """The job raised. The message describes what."""


class WorkerLost(JobError):
    """The job crashed its worker, or was stopped."""


class CannotStart(WorkerLost):
    """No worker can start here any more, whatever the job."""


class JobTimeout(WorkerLost):
    """The job ran past its time cap."""


class Executor(Protocol):
    slots: int  # it may change
    busy_seconds: float  # over all slots
    trouble: str  # why the search should wind up, if it should

    def share(self, value: Value) -> Value:
        """A stand-in to pass to `submit` in place of a large value, which then reaches each worker once."""

    def submit(self, job: Callable[..., Value], *arguments: Any, timeout: float) -> Future[Value]:
        """Queue a job. Its `timeout` runs from when it starts, and its future fails only with JobError."""

    def cancel(self, future: Future[Any]) -> None:
        """Stop a job, whether it is waiting or running."""
