"""Everything that the plugins offer, and choosing from it by name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from workbench.api.errors import UserError, unknown_name
from workbench.api.records import Record
from workbench.host.sources import Installed, PluginSource, is_bundled


@dataclass(frozen=True)
class Entry:
    """A record, and the plugin that offers it."""

    record: Record
    source: PluginSource

    @property
    def kind(self) -> str:
        return self.record.kind


@dataclass
class Catalogue:
    entries: dict[tuple[str, str], Entry] = field(default_factory=dict)  # by kind and name
    failures: dict[PluginSource, str] = field(default_factory=dict)

    def add(self, source: PluginSource, records: Mapping[tuple[str, str], Record]) -> None:
        """Add a plugin's records. Installed plugins are added first."""
        for (kind, name), record in records.items():
            other = self.entries.get((kind, name))
            if other and other.source != source and not _takes_over(source, other.source):
                raise UserError(
                    f"Two plugins offer a {kind} called {name!r}: {other.source.origin} and {source.origin}. "
                    "Rename one, or remove it."
                )
            self.entries[kind, name] = Entry(record, source)

    def faults(self) -> dict[str, str]:
        """Why plugins failed to load, by name, leaving out those that only lack an optional extra."""
        return {
            source.name: f"It failed to load from {source.origin}. {reason}"
            for source, reason in self.failures.items()
            if not (isinstance(source, Installed) and source.is_optional)
        }

    def of_kind(self, kind: str) -> dict[str, Any]:
        """The records of this kind, by name."""
        return {name: entry.record for (other, name), entry in self.entries.items() if other == kind}

    def source_of(self, kind: str, name: str) -> PluginSource:
        return self.entries[kind, name].source

    def choose(self, kind: str, names: Sequence[str] | None, task: str) -> list[Any]:
        """The named records, or else all that suit the task."""
        records = self.of_kind(kind)
        suitable = [name for name, record in records.items() if record.suits(task)]
        for name in names or ():
            if name not in records:
                raise self.not_found(kind, name, records)
            if name not in suitable:
                message = (
                    f"The {kind} {name!r} does not suit a {task} task. Choose from {', '.join(suitable)}, "
                    f"or change the task with --task. {records[name].advice_if_unsuited(task)}"
                )
                raise UserError(message.rstrip())
        return [records[name] for name in dict.fromkeys(names or suitable)]

    def not_found(self, kind: str, name: str, known: Iterable[str]) -> UserError:
        """The error for an unknown name, which may be that of a plugin that failed to load."""
        for source, reason in self.failures.items():
            if source.name == name:
                return UserError(f"The plugin {name!r} from {source.origin} failed to load. {reason}")
        broken = "".join(f" (The plugin {plugin!r} is missing. {why})" for plugin, why in self.faults().items())
        return UserError(f"{unknown_name(kind, name, known)}{broken}")


def _takes_over(source: PluginSource, other: PluginSource) -> bool:
    """Nobody can rename what a stored run carries, so it keeps a name that has since been given to a bundled plugin."""
    return is_bundled(other) and not isinstance(source, Installed) and source.is_stored
