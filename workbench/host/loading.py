"""Loading one plugin, and asking it alone what it offers."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, get_args

import pluggy

from workbench.api import hooks
from workbench.api.arguments import names, wanted
from workbench.api.errors import UserError, unknown_name
from workbench.api.records import Record
from workbench.host.sources import PluginSource

RECORD_TYPES = {record.__name__.lower(): record for record in get_args(Record)}
HOOKS = {f"workbench_{kind}s": kind for kind in RECORD_TYPES}


@dataclass(frozen=True)
class Deferred:
    """A record's function, which imports its plugin only in the process that calls it."""

    source: PluginSource
    kind: str
    name: str
    attribute: str

    def __call__(self, *arguments: Any, **weighing: Any) -> Any:
        function = getattr(load_records(self.source)[self.kind, self.name], self.attribute)
        if weighing and not names(function, "sample_weight"):
            raise UserError("It cannot take weights. Give it an argument `sample_weight`, or change --metric.")
        return function(*arguments, **wanted(function, sample_weight=None) | weighing)


@cache
def load_records(source: PluginSource) -> dict[tuple[str, str], Record]:
    """A plugin's records by kind and name. With a manager of its own, its faults touch no other plugin."""
    plugin = source.load()
    if isinstance(plugin, Record):
        return {(type(plugin).__name__.lower(), plugin.name): plugin}
    if isinstance(plugin, type):
        plugin = plugin()
    manager = pluggy.PluginManager("workbench")
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    for caller in manager.get_hookcallers(plugin) or []:
        if caller.name not in HOOKS:
            raise unknown_name("hook", caller.name, HOOKS)
    records: dict[tuple[str, str], Record] = {}
    for hook, kind in HOOKS.items():
        if hasattr(plugin, hook) and not getattr(manager.hook, hook).get_hookimpls():
            raise UserError(f"{hook} is not marked as a hook. Put @hookimpl above it.")
        expected = RECORD_TYPES[kind]
        for offered in getattr(manager.hook, hook)():
            if not isinstance(offered, list | tuple) or not all(isinstance(one, expected) for one in offered):
                raise UserError(f"{hook} must return a list of {expected.__name__}, not {offered!r}.")
            for record in offered:
                if (kind, record.name) in records:
                    raise UserError(f"It offers two {kind}s called {record.name!r}. Rename one.")
                records[kind, record.name] = record
    if not manager.get_hookcallers(plugin):
        raise UserError(f"It implements no hook. Add one of {', '.join(HOOKS)}, with @hookimpl above it.")
    return records


def portable_records(source: PluginSource) -> dict[tuple[str, str], Record]:
    """A plugin's records with their functions deferred: safe to hold in a process that runs no plugin."""
    portable = {}
    for (kind, name), record in load_records(source).items():
        functions = [attribute for attribute, value in vars(record).items() if callable(value)]
        deferred: dict[str, Any] = {attribute: Deferred(source, kind, name, attribute) for attribute in functions}
        portable[kind, name] = replace(record, **deferred)
    return portable
