"""What is loaded, and what failed to load."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from workbench.api.records import CLUSTERING, KINDS
from workbench.host.catalogue import suits
from workbench.host.given import as_records, as_source
from workbench.host.loading import RECORD_TYPES
from workbench.options.checks import several
from workbench.workers.discovery import Discovery
from workbench.workers.start import start_workers


def list_plugins(plugins: Sequence[Any] = ()) -> pd.DataFrame:
    """A row for each learner, combiner, view, metric and clusterer that is installed or among `plugins`.

    A plugin that failed to load has a row with only its `name`, `origin` and the `reason`.
    """
    inventory = take_inventory(several("plugins", plugins))
    return pd.DataFrame(inventory["plugins"] + inventory["failures"])


def take_inventory(plugins: Sequence[Any]) -> dict[str, list[dict[str, Any]]]:
    with start_workers(1) as executor:
        catalogue = Discovery(executor, [as_source(plugin) for plugin in as_records(plugins)]).catalogue()
    entries = sorted(catalogue.entries.values(), key=lambda one: (list(RECORD_TYPES).index(one.kind), one.record.name))
    return {
        "plugins": [
            {
                "name": entry.record.name,
                "kind": entry.kind,
                "tasks": [task for task in (*KINDS, CLUSTERING) if suits(entry.record, task)],
                "late": getattr(entry.record, "late", False),
                "stores_rows": getattr(entry.record, "stores_rows", False),
                "origin": entry.source.origin,
                "version": entry.source.version,
            }
            for entry in entries
        ],
        "failures": [
            {"name": source.name, "origin": source.origin, "reason": reason}
            for source, reason in catalogue.failures.items()
        ],
    }
