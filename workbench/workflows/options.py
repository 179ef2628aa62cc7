"""A search's options, checked before any work starts."""

import math
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar

from workbench.api.errors import UserError, unknown_name
from workbench.api.records import KINDS

# The type of each number, what it must satisfy, and that in words.
NUMBERS: dict[str, tuple[type, Any, str]] = {
    "time": (Real, lambda value: 0 < value < math.inf, "a number of seconds above 0"),
    "trials": (Integral, lambda value: value >= 1, "a whole number from 1 up"),
    "diversity": (Real, lambda value: 0 <= value < math.inf, "a weight from 0 up"),
    "jobs": (Integral, lambda value: 1 <= value <= 1024, "a whole number from 1 to 1024"),
    "seed": (Integral, lambda value: 0 <= value < 2**31 - 2, "a whole number from 0 up, below two billion"),
    "folds": (Integral, lambda value: value >= 2, "a whole number from 2 up"),
    "holdout": (Real, lambda value: 0 < value < 1, "a fraction between 0 and 1"),
    "max_members": (Integral, lambda value: value >= 1, "a whole number from 1 up"),
    "max_predict_ms": (Real, lambda value: 0 < value < math.inf, "a number of milliseconds above 0"),
}
COLUMNS = ("target", "group_by", "order_by", "sample_weight", "fold_column", "slice_by")
FILES = ("test", "like", "evaluate_on")
SPLITTERS = ("folds", "holdout", "fold_column")
SUBMITS = ("labels", "probabilities")
REPEATED_FLAGS = {"plugins": "plugin", "subsets": "subset", "types": "type"}

Part = TypeVar("Part")


@dataclass(frozen=True, kw_only=True)
class Options:
    """Named as the flags of `workbench search` are. docs/commands.md says what each means."""

    target: str | None = None
    task: str | None = None
    metric: Any = None
    positive: str | int | float | bool | None = None
    drop: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None
    time: float | None = None
    trials: int | None = None
    out: str | os.PathLike[str] | None = None
    diversity: float = 0.1
    learners: Sequence[Any] = ()
    combiners: Sequence[Any] = ()
    plugins: Sequence[Any] = ()
    jobs: int | None = None
    seed: int = 0
    folds: int | None = None
    holdout: float | None = None
    fold_column: str | None = None
    group_by: str | None = None
    order_by: str | None = None
    gap: str | float | None = None
    sample_weight: str | None = None
    resume: bool = False
    test: Any = None
    like: Any = None
    submit: str | None = None
    evaluate_on: Any = None
    slice_by: str | None = None
    max_members: int | None = None
    max_predict_ms: float | None = None
    scheduler: Any = None
    experiment: str | None = None
    tracking: bool = True
    subsets: Sequence[Sequence[str]] = ()
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    members: Sequence[Mapping[str, Any]] = ()

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """From keywords, where None means the default."""
        known = [option.name for option in fields(cls)]
        for name in given:
            if name not in known:
                raise unknown_name("option", name, known)
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        for name, (kind, is_allowed, expected) in NUMBERS.items():
            if (value := getattr(self, name)) is not None:
                if isinstance(value, bool) or not isinstance(value, kind) or not is_allowed(value):
                    raise UserError(f"{flag(name)} takes {expected}, not {value!r}.")
                self._set(name, int(value) if kind is Integral else float(value))  # type: ignore[call-overload, arg-type]
        if self.task is not None and self.task not in KINDS:
            raise unknown_name("task", str(self.task), KINDS)
        for name in COLUMNS:
            if not isinstance(value := getattr(self, name), str | Integral | None):
                raise UserError(f"{flag(name)} takes the name of a column of the table, not a {type(value).__name__}.")
            self._set(name, None if value is None else str(value).strip())
        for name in ("learners", "combiners"):
            self._set(name, _items(getattr(self, name)))
        self._set("drop", [str(column) for column in _items(self.drop)])
        self._set("plugins", as_list(self.plugins))
        self._set("subsets", [[str(column) for column in _items(subset)] for subset in as_list(self.subsets)])
        self._set("types", _types(self.types))
        self._check_types()
        self._check_pairs()

    def part(self, record: type[Part]) -> Part:
        """The options that make up a smaller record."""
        return record(**{one.name: getattr(self, one.name) for one in fields(record)})  # type: ignore[arg-type]

    def stored(self) -> dict[str, Any]:
        """As plain values, which mean the same in any working folder. Data frames and clients are left out."""
        values = {option.name: getattr(self, option.name) for option in fields(self)}
        for name in FILES:
            values[name] = os.path.abspath(values[name]) if isinstance(values[name], str | os.PathLike) else None
        values |= {} if values["test"] else {"like": None, "submit": None}
        scheduler = self.scheduler if isinstance(self.scheduler, str) else None
        return values | {"out": self.out and os.fspath(self.out), "scheduler": scheduler}

    def as_flags(self) -> str:
        """Those that differ from their defaults, bear on the result and have a flag."""
        usual, words = Options().stored(), []
        for name, value in self.stored().items():
            if value == usual[name] or name in ("out", "resume", "tracking", "scheduler", "settings", "members"):
                continue
            if name == "types":
                value = ["=".join(pair) for pair in value.items()]
            for one in value if name in REPEATED_FLAGS else [value]:
                text = ",".join(one) if isinstance(one, list) else f"{one:g}" if name == "time" else str(one)
                pair = [flag(REPEATED_FLAGS.get(name, name)), text]
                words += ["=".join(pair)] if text.startswith("-") else pair
        return shlex.join(words)

    def _check_pairs(self) -> None:
        if len(splitters := [flag(name) for name in SPLITTERS if getattr(self, name) is not None]) > 1:
            raise UserError(f"{splitters[0]} and {splitters[1]} are two ways to split the rows. Give only one.")
        if self.fold_column and self.order_by:
            raise UserError("--fold-column trains on every other fold, so it cannot keep to --order-by. Give only one.")
        for name, needed in {"gap": "order_by", "like": "test", "submit": "test"}.items():
            if getattr(self, name) is not None and getattr(self, needed) is None:
                raise UserError(f"{flag(name)} needs {flag(needed)}.")

    def _check_types(self) -> None:
        if not isinstance(self.out, str | os.PathLike | None):
            raise UserError(f"--out takes the path of a folder, not {self.out!r}.")
        if not isinstance(self.experiment, str | None):
            raise UserError(f"--experiment takes a name, not {self.experiment!r}.")
        for name in ("tracking", "resume"):
            if not isinstance(getattr(self, name), bool):
                raise UserError(f"`{name}` takes true or false, not {getattr(self, name)!r}.")
        if self.submit not in (None, *SUBMITS):
            raise UserError(f"--submit takes {' or '.join(SUBMITS)}, not {self.submit!r}.")
        if not isinstance(self.settings, Mapping) or not _are_tables(list(self.settings.values())):
            raise UserError("`settings` takes a table of settings for each learner or combiner, by its name.")
        if not _are_tables(self.members) or not all("learner" in member for member in self.members):
            raise UserError("`members` takes a list of tables, each with a `learner` and any of its settings.")

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _types(given: Any) -> dict[str, str]:
    """From a mapping, or from texts such as `zip=category`."""
    if isinstance(given, Mapping):
        return {str(column).strip(): str(kind) for column, kind in given.items()}
    pairs = [str(item).rpartition("=") for item in as_list(given)]
    if faulty := [kind for column, _, kind in pairs if not column]:
        raise UserError(f"--type takes COLUMN=KIND, such as zip=category, not {faulty[0]!r}.")
    return {column.strip(): kind.strip() for column, _, kind in pairs}


def _items(value: Any) -> list[Any]:
    """A list, from one or from text with commas."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return as_list(value)


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _are_tables(values: Any) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(value, Mapping) for value in values)
