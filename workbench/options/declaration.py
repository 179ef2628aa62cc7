"""How an option is declared. Its flag, its help, its check and its stored key all follow from that."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from workbench.api.errors import unknown_name
from workbench.options.checks import Check


@dataclass(frozen=True)
class Option:
    group: str  # its heading in a command's help; without one, it has no flag
    metavar: str  # without one, its flag is a switch
    help: str
    check: Check | None
    each: str  # for a list whose flag is given once for each item: that flag


@dataclass(frozen=True, kw_only=True)
class Declared:
    """A set of options, checked as it is made."""

    @classmethod
    def declarations(cls) -> dict[str, Option]:
        return {one.name: one.metadata["option"] for one in fields(cls)}

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From keywords, where None means the default."""
        for name in given.keys() - cls.declarations():
            raise unknown_name("option", name, cls.declarations())
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        for name, option in self.declarations().items():
            if option.check and (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, option.check(name, value))


def option(group: str, metavar: str, help: str, check: Check | None = None, default: Any = None, each: str = "") -> Any:
    """A field of a set of options."""
    return field(default_factory=lambda: default, metadata={"option": Option(group, metavar, help, check, each)})
