"""Everything that the plugins offer, and choosing from it by name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from workbench.api.errors import UserError, unknown_name
from workbench.api.records import CLUSTERING, Clusterer, Metric, Record
from workbench.host.sources import PluginSource, is_bundled

# These were bundled after the first release, so users may have plugins of the same names, which then win.
YIELDING = {("metric", "poisson"), ("metric", "tweedie"), ("metric", "mape")}


@dataclass(frozen=True)
class Entry:
    kind: str
    record: Any
    source: PluginSource


@dataclass
class Catalogue:
    entries: dict[tuple[str, str], Entry] = field(default_factory=dict)
    failures: dict[PluginSource, str] = field(default_factory=dict)

    def add(self, source: PluginSource, records: Mapping[tuple[str, str], Record]) -> None:
        for (kind, name), record in records.items():
            other = self.entries.get((kind, name))
            if other and (kind, name) in YIELDING and is_bundled(source) != is_bundled(other.source):
                if is_bundled(source):
                    continue
            elif other and other.source != source:
                raise UserError(
                    f"Two plugins offer a {kind} called {name!r}: {other.source.origin} and {source.origin}. "
                    "Rename one, or remove it."
                )
            self.entries[kind, name] = Entry(kind, record, source)

    def faults(self) -> dict[str, str]:
        """Why plugins failed to load, by name, leaving out those that only lack an optional extra."""
        return {
            source.name: f"It failed to load from {source.origin}. {reason}"
            for source, reason in self.failures.items()
            if not getattr(source, "is_optional", False)
        }

    def of_kind(self, kind: str) -> dict[str, Any]:
        return {name: entry.record for (other, name), entry in self.entries.items() if other == kind}

    def source_of(self, kind: str, name: str) -> PluginSource:
        return self.entries[kind, name].source

    def choose(self, kind: str, names: Sequence[str] | None, task: str) -> list[Any]:
        """The named records, or else all that suit the task."""
        records = self.of_kind(kind)
        suitable = [name for name, record in records.items() if suits(record, task)]
        for name in names or ():
            if name not in records:
                raise self.not_found(kind, name, records)
            if name not in suitable:
                raise UserError(
                    f"The {kind} {name!r} does not suit a {task} task. Choose from {', '.join(suitable)}, "
                    "or change the task with --task."
                    + " A metric of values needs `needs='values'`."
                    * (kind == "metric" and task == "regression")
                )
        return [records[name] for name in dict.fromkeys(names or suitable)]

    def not_found(self, kind: str, name: str, known: Iterable[str]) -> UserError:
        for source, reason in self.failures.items():
            if source.name == name:
                return UserError(f"The plugin {name!r} from {source.origin} failed to load. {reason}")
        broken = "".join(f" (The plugin {plugin!r} is missing. {why})" for plugin, why in self.faults().items())
        return UserError(f"{unknown_name(kind, name, known)}{broken}")


def suits(record: Record, task: str) -> bool:
    if isinstance(record, Clusterer):
        return task == CLUSTERING
    if isinstance(record, Metric) and (record.needs == "values") != (task == "regression"):
        return False
    return task in record.tasks
