"""How a table is written down, and the table's cells before they have types."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from workbench.api.errors import UserError

Source: TypeAlias = Any  # a path, or a pandas, polars or Arrow table

DATE_ORDERS = ("day-first", "month-first")


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a table is written down. Whatever is None is worked out from the file."""

    sheet: str | None = None
    header: int | None = None  # its line, or 0 if there is none
    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(str(self.separator).encode()) != 1 or self.separator in '"\r\n'):
            raise UserError(f"--separator takes one character, or `tab`, not {self.separator!r}.")
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            raise UserError(f"--header takes the number of the header's line, or 0 for none, not {self.header!r}.")
        if self.decimal not in (None, ".", ","):
            raise UserError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, *DATE_ORDERS):
            raise UserError(f"--dates takes {' or '.join(DATE_ORDERS)}, not {self.dates!r}.")


UNSTATED = Dialect()


@dataclass(frozen=True)
class Sheet:
    """A table's untyped cells. Text is stripped, with "" for a blank. A frame's numbers and dates keep their types."""

    cells: pd.DataFrame
    name: str
    dialect: Dialect = UNSTATED  # a file of text has its `separator` and `header` filled in
    notes: list[str] = field(default_factory=list)
    progress: float = 1.0  # of a file that is read in pieces, the share up to this piece's end

    @property
    def is_text(self) -> bool:
        return self.dialect.separator is not None


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def as_argument(source: Source) -> str:
    """Return the source as a command would name it."""
    return os.fspath(source) if is_path(source) else "DATA"


def name_of(source: Source) -> str:
    return Path(source).name if is_path(source) else "the data frame"
