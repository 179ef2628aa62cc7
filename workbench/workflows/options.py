"""A search's options, checked before any work starts."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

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
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """Named as the flags of `workbench search` are. docs/commands.md says what each means."""

    target: str | None = None
    task: str | None = None
    metric: Any = None
    positive: str | int | float | bool | None = None
    drop: Sequence[str] = ()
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
                    raise UserError(f"--{name} takes {expected}, not {value!r}.")
                self._set(name, int(value) if kind is Integral else float(value))  # type: ignore[call-overload, arg-type]
        if self.task is not None and self.task not in KINDS:
            raise unknown_name("task", str(self.task), KINDS)
        if self.folds and self.holdout:
            raise UserError("--folds and --holdout are two ways to split the rows. Give only one.")
        for name in ("learners", "combiners"):
            self._set(name, _items(getattr(self, name)))
        self._set("drop", [str(column) for column in _items(self.drop)])
        self._set("plugins", as_list(self.plugins))
        self._set("subsets", [[str(column) for column in _items(subset)] for subset in as_list(self.subsets)])
        self._check_types()

    def _check_types(self) -> None:
        if not isinstance(self.out, str | os.PathLike | None):
            raise UserError(f"--out takes the path of a folder, not {self.out!r}.")
        if not isinstance(self.experiment, str | None):
            raise UserError(f"--experiment takes a name, not {self.experiment!r}.")
        if not isinstance(self.tracking, bool):
            raise UserError(f"`tracking` takes true or false, not {self.tracking!r}.")
        if not isinstance(self.settings, Mapping) or not _are_tables(list(self.settings.values())):
            raise UserError("`settings` takes a table of settings for each learner or combiner, by its name.")
        if not _are_tables(self.members) or not all("learner" in member for member in self.members):
            raise UserError("`members` takes a list of tables, each with a `learner` and any of its settings.")

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)


def _items(value: Any) -> list[Any]:
    """A list, from one or from text with commas."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return as_list(value)


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _are_tables(values: Any) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(value, Mapping) for value in values)
