"""What a search asks of the place where its jobs run."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol, Self, TypeVar

from workbench.api.errors import describe, traceback_of

Value = TypeVar("Value")


class JobError(Exception):
    """The job raised. The message describes what, and `traceback` is the whole traceback from where it ran.

    That is empty if the job raised nothing, as when its worker was killed.
    """

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(message)
        self.traceback = traceback
        if traceback:  # Python prints notes, even of an error that only caused another
            self.add_note(f"\nWhere the job ran:\n{traceback}")

    @classmethod
    def of(cls, error: BaseException) -> Self:
        """The error as plain text, which any process can unpickle without the plugin that raised it."""
        return cls(describe(error), traceback_of(error))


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
        """Return a stand-in to pass to `submit` in place of a large value, which then reaches each worker once."""

    def submit(self, job: Callable[..., Value], *arguments: object, timeout: float) -> Future[Value]:
        """Queue a job. Its `timeout` runs from when it starts, and its future fails only with JobError."""

    def cancel(self, future: Future[Any]) -> None:
        """Stop a job, whether it is waiting or running."""
