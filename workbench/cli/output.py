"""Where a command's result goes."""

import argparse
import errno
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from workbench.api.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

OUT = "a CSV or .xlsx file; default: standard output"

Writer = Callable[[Iterable["pd.DataFrame"]], None]


def printed_as_json(flags: argparse.Namespace, result: object) -> bool:
    """Print the result, if --json asks for it."""
    from workbench.store.files import to_json

    if flags.json:
        print(to_json(result, indent=2))
    return bool(flags.json)


@contextmanager
def open_output(path: Path | None, *inputs: Path | str | None) -> Iterator[Writer]:
    """A way to write a table's pieces: to standard output, or to a file that takes its name only once it is whole."""
    from workbench.store.files import committing

    if path is None:
        yield partial(_as_csv, sys.stdout)
        return
    if path.is_file() and any(one and Path(one).is_file() and path.samefile(one) for one in inputs):
        raise UserError(f"Writing to {path} would overwrite the input. Choose another -o.")
    try:
        is_device = path.exists() and not path.is_file()  # which, like a pipe, cannot be replaced
        place = nullcontext(path) if is_device else committing(path.resolve())
        with place as draft, draft.open("w", encoding="utf-8", newline="") as file:
            yield partial(_as_workbook, draft) if path.suffix.lower() == ".xlsx" else partial(_as_csv, file)
    except OSError as error:
        if is_closed_pipe(error):
            raise
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from None


def is_closed_pipe(error: OSError) -> bool:
    """Whether the reader, such as `head`, has had enough. Windows calls that an invalid argument."""
    return error.errno == errno.EPIPE or (
        sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    )


def _as_csv(file: TextIO, pieces: Iterable["pd.DataFrame"]) -> None:
    from workbench.exchange.writing import write_csv

    for message in write_csv(pieces, file):
        warnings.warn(message, stacklevel=1)


def _as_workbook(path: Path, pieces: Iterable["pd.DataFrame"]) -> None:
    from workbench.exchange.writing import write_workbook

    write_workbook(pieces, path)
