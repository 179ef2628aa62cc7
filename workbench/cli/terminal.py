"""Printing through rich, with users' text left as text."""

import re
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 1000  # lines in a log are better long than wrapped
    return made


def printable(text: object) -> str:
    """A column's name must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text))


def say(screen: Console, line: str = "", style: str | None = None, *, is_prose: bool = False) -> None:
    """Only prose is broken into lines: a path or a command must survive being copied."""
    screen.print(printable(line), style=style, soft_wrap=not is_prose)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()) -> Table:
    made = Table(box=None, header_style="bold", pad_edge=False)
    for index, heading in enumerate(headings):
        made.add_column(printable(heading), justify="right" if index in right else "left", overflow="fold")
    for row in rows:
        made.add_row(*map(printable, row))
    return made
