"""How an option is declared. Its flag, its help, its check, its stored key and who inherits it all follow from that."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import Enum
from typing import Any, Self

from workbench.api.errors import unknown_name
from workbench.options.checks import Check


class Lifetime(Enum):
    """What an option belongs to. A run that is made from another inherits the options of whatever the two share."""

    PROJECT = "all that is made from a run, such as whether it is logged"
    PROBLEM = "the target, the features and the splits"
    FILE = "the training file's layout"
    SEARCH = "the search for members"
    MODEL = "the choice of a model among the members"
    NEW_ROWS = "further files to predict or to score"
    COMMAND = "this one command"


@dataclass(frozen=True)
class Option:
    lifetime: Lifetime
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
    def belonging_to(cls, *lifetimes: Lifetime) -> list[str]:
        """The names of the options with these lifetimes."""
        return [name for name, declared in cls.declarations().items() if declared.lifetime in lifetimes]

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From keywords, where None means the default."""
        for name in given.keys() - cls.declarations():
            raise unknown_name("option", name, cls.declarations())
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        for name, declared in self.declarations().items():
            value = getattr(self, name)
            if declared.check and value is not None:
                object.__setattr__(self, name, declared.check(name, value))


def option(
    lifetime: Lifetime,
    group: str,
    metavar: str,
    help: str,
    check: Check | None = None,
    default: Any = None,
    each: str = "",
) -> Any:
    """A field of a set of options."""
    declared = Option(lifetime, group, metavar, help, check, each)
    return field(default_factory=lambda: default, metadata={"option": declared})
