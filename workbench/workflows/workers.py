"""Starting the workers. This imports little, so that a command can start them before its own slow imports."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import Any

from workbench.api.errors import UserError
from workbench.host.sources import installed_sources, is_bundled
from workbench.workers.executor import Executor
from workbench.workers.local import LocalExecutor
from workbench.workers.resources import usual_jobs
from workbench.workflows.options import Options

PRELOAD = ["workbench.workflows.setup", "workbench.compose.study", "sklearn.pipeline"]


def start_workers(jobs: int | None) -> LocalExecutor:
    return LocalExecutor(jobs or usual_jobs(), _preload())


def open_executor(given: Mapping[str, Any]) -> AbstractContextManager[Executor]:
    """The executor that these options ask for."""
    jobs = Options(jobs=given.get("jobs")).jobs
    if (scheduler := given.get("scheduler")) is None:
        return start_workers(jobs)
    if not find_spec("distributed"):
        raise UserError("--scheduler needs Dask. Install ensemble-workbench with the extra [dask].")
    from workbench.workers.cluster import ClusterExecutor

    return ClusterExecutor(scheduler, _preload(), jobs)


def _preload() -> list[str]:
    """Other packages' plugins are not preloaded, since they may hang or crash on import."""
    return [*PRELOAD, *(one.module for one in installed_sources() if is_bundled(one) and not one.is_optional)]
