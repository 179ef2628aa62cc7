"""Where a command's result goes."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from workbench.api.errors import UserError


def printed_as_json(flags: argparse.Namespace, result: object) -> bool:
    """Print the result, if --json asks for it."""
    from workbench.store.files import to_json

    if flags.json:
        print(to_json(result, indent=2))
    return bool(flags.json)


@contextmanager
def open_output(path: Path | None, *inputs: Path | str | None) -> Iterator[TextIO]:
    """Standard output, or a file that takes its name only once it is whole."""
    from workbench.store.files import committing

    if path is None:
        yield sys.stdout
        return
    if path.is_file() and any(one and Path(one).is_file() and path.samefile(one) for one in inputs):
        raise UserError(f"Writing to {path} would overwrite the input. Choose another -o.")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with path.open("w", encoding="utf-8", newline="") as file:
                yield file
        else:
            with committing(path.resolve()) as draft, draft.open("w", encoding="utf-8", newline="") as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from None
