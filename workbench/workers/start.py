"""Starting the workers. This imports little, so that a command can start them before its own slow imports."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from workbench.api.errors import UserError
from workbench.host.sources import installed_sources, is_bundled
from workbench.options.search import Options
from workbench.workers.executor import Executor
from workbench.workers.local import LocalExecutor
from workbench.workers.resources import usual_jobs

PRELOAD = ["workbench.steps.problem", "workbench.compose.study", "sklearn.pipeline"]


@dataclass(frozen=True)
class Runtime:
    """What a job gets from its caller, beside the options."""

    executor: Executor
    started: float = field(default_factory=time.monotonic)  # when the budget began
    watch: Callable[[Path], AbstractContextManager[Any]] | None = None  # shows the progress in a run's folder


@contextmanager
def open_runtime(given: Mapping[str, Any], started: float | None = None) -> Iterator[Runtime]:
    """Start the workers that these options ask for, and stop them afterwards."""
    started = started or time.monotonic()
    jobs = Options(jobs=given.get("jobs")).jobs
    scheduler = given.get("scheduler")
    if scheduler is None:
        workers: AbstractContextManager[Executor] = start_workers(jobs)
    elif not find_spec("distributed"):
        raise UserError("--scheduler needs Dask. Install ensemble-workbench with the extra [dask].")
    else:
        from workbench.workers.dask_executor import ClusterExecutor

        workers = ClusterExecutor(scheduler, _preload(), jobs)
    with workers as executor:
        yield Runtime(executor, started)


def start_workers(jobs: int | None) -> LocalExecutor:
    return LocalExecutor(jobs or usual_jobs(), _preload())


def _preload() -> list[str]:
    """Name the modules that workers import first. Other packages' plugins are left out, as they may hang or crash."""
    return [*PRELOAD, *(one.module for one in installed_sources() if is_bundled(one) and not one.is_optional)]
