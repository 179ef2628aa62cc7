"""Where a plugin comes from. A source is a plain value that any process can load."""

import hashlib
import linecache
import os
import pickle
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from importlib.metadata import EntryPoint, distributions, entry_points
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import cloudpickle

from workbench.api.aliases import Json
from workbench.api.errors import UserError, describe

DISTRIBUTION = "ensemble-workbench"
BUNDLED_PACKAGE = "workbench_plugins"


@dataclass(frozen=True)
class Installed:
    """An entry point of an installed package."""

    name: str
    reference: str
    origin: str  # the package's name
    version: str
    is_optional: bool = False  # it needs one of its package's extras, so failing to load is no fault

    @property
    def module(self) -> str:
        return EntryPoint(self.name, self.reference, "workbench").module

    def load(self) -> Any:
        point = EntryPoint(self.name, self.reference, "workbench")
        try:
            return point.load()
        except ModuleNotFoundError as error:
            if self.is_optional:
                extra = f"[{','.join(point.extras)}]"
                error.msg += f". It is optional: install {self.origin} with the extra {extra}"
                error.msg += f', as `pip install ".{extra}"` does in its repository'
            raise


@dataclass(frozen=True)
class File:
    """A one-file plugin. Its text travels with it, to workers and into saved models."""

    origin: str  # the file's path
    text: str
    is_stored: bool = field(default=False, compare=False)  # it was read from a run or a model

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls(os.path.abspath(path), decode_source(Path(path).read_bytes()))
        except (OSError, SyntaxError, UnicodeError) as error:
            raise UserError(f"Cannot read the plugin {path}: {getattr(error, 'strerror', error)}.") from None

    @property
    def name(self) -> str:
        return Path(self.origin).name

    @property
    def version(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:12]

    def load(self) -> ModuleType:
        # Pickles find their classes by module name, so the name depends on nothing but the text.
        name = f"workbench_plugin_{self.version}"
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = self.origin
            linecache.cache[self.origin] = (len(self.text), None, self.text.splitlines(True), self.origin)
            try:
                exec(compile(self.text, self.origin, "exec"), module.__dict__)
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


@dataclass(frozen=True)
class Pickled:
    """A plugin object or a record that was passed from Python."""

    name: str
    data: bytes = field(repr=False)
    is_stored: bool = field(default=False, compare=False)  # it was read from a run or a model

    @classmethod
    def of(cls, name: str, plugin: object) -> Self:
        try:
            return cls(name, cloudpickle.dumps(plugin))
        except Exception as error:
            raise UserError(f"{name} cannot be pickled, so no worker can get it. {describe(error)}") from None

    @property
    def origin(self) -> str:
        return f"the Python object {self.name}"

    @property
    def version(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:12]

    def load(self) -> Any:
        return pickle.loads(self.data)


PluginSource = Installed | File | Pickled


def installed_sources() -> list[Installed]:
    """Every installed entry point, the bundled ones first."""
    points = entry_points(group="workbench")
    found = {Installed(p.name, p.value, p.dist.name, p.dist.version, bool(p.extras)) for p in points if p.dist}
    return sorted(found, key=lambda source: (source.origin != DISTRIBUTION, source.origin, source.name))


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """The versions of those of these packages that are installed."""
    versions = {}
    for name in packages:
        found = next(iter(distributions(name=name)), None)
        if found is not None:
            versions[name] = found.version
    return versions


def is_bundled(source: PluginSource) -> bool:
    return source.origin == DISTRIBUTION


def is_of_bundled_class(fitted: object) -> bool:
    return type(fitted).__module__.partition(".")[0] == BUNDLED_PACKAGE


def write_source(source: PluginSource, write: Callable[[str, bytes], str]) -> Json:
    """A source as JSON. `write` stores any code in a file, and gives that file's name."""
    if isinstance(source, File):
        return {"name": source.name, "file": write(f"plugins/{source.version}.py", source.text.encode())}
    if isinstance(source, Pickled):
        return {"name": source.name, "pickle": write(f"plugins/{source.version}.pkl", source.data)}
    return asdict(source)


def read_source(saved: dict[str, Any], read: Callable[[str], bytes]) -> PluginSource:
    if "file" in saved:
        return File(saved.get("path", saved["name"]), read(saved["file"]).decode(), is_stored=True)
    if "pickle" in saved:
        return Pickled(saved["name"], read(saved["pickle"]), is_stored=True)
    return Installed(**saved)
