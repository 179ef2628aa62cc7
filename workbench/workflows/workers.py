"""Starting the workers. This imports little, so that a command can start them before its own slow imports."""

from workbench.host.sources import installed_sources, is_bundled
from workbench.workers.local import LocalExecutor

PRELOAD = ["workbench.workflows.setup", "workbench.compose.study", "sklearn.pipeline"]


def start_workers(jobs: int | None) -> LocalExecutor:
    """Other packages' plugins are not preloaded, since they may hang or crash on import."""
    from joblib import cpu_count

    plugins = [source.module for source in installed_sources() if is_bundled(source) and not source.is_optional]
    return LocalExecutor(jobs or cpu_count(), [*PRELOAD, *plugins])
