"""Asking every plugin what it offers. Each is loaded in a worker, where it can hang or crash harmlessly."""

from collections.abc import Sequence

from workbench.api.errors import UserError
from workbench.host.catalogue import Catalogue
from workbench.host.loading import portable_records
from workbench.host.sources import PluginSource, installed_sources, is_bundled
from workbench.workers.executor import Executor

LOADING_SECONDS = 20.0
BUNDLED_LOADING_SECONDS = 300.0  # they never hang, but the first import of a library can be very slow


class Discovery:
    """Loading starts at once, so that the caller can read the data meanwhile."""

    def __init__(self, executor: Executor, given: Sequence[PluginSource], seconds: float | None = None) -> None:
        """`given` are the user's plugins beside the installed ones, and `seconds` is the search's budget."""
        patience = min(LOADING_SECONDS, max(seconds / 3, 3)) if seconds else LOADING_SECONDS
        self.executor = executor
        self.given = given
        self._loading = {
            source: executor.submit(
                portable_records, source, timeout=BUNDLED_LOADING_SECONDS if is_bundled(source) else patience
            )
            for source in dict.fromkeys([*installed_sources(), *given])
        }

    def catalogue(self) -> Catalogue:
        catalogue = Catalogue()
        for source, loading in self._loading.items():
            if error := loading.exception():  # raised, it would keep the caller's frames, and so a whole file, alive
                catalogue.failures[source] = str(error)
            else:
                catalogue.add(source, loading.result())
        return catalogue

    def strict_catalogue(self) -> Catalogue:
        """Return the catalogue, provided that every plugin that the user gave has loaded."""
        catalogue = self.catalogue()
        for source in self.given:
            if source in catalogue.failures:
                cause = self._loading[source].exception()
                raise UserError(f"The plugin {source.name} failed to load. {catalogue.failures[source]}") from cause
        return catalogue
