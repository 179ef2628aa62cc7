"""Telling whether a stored file is whole, without running it."""

import pickletools
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from workbench.api.errors import UserError, describe

UNREADABLE = (OSError, ValueError, EOFError, BadZipFile)


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Surround the reading of a file that the job cannot do without."""
    try:
        yield path
    except UNREADABLE as error:
        raise UserError(f"{path} is damaged or missing. {describe(error)}") from None


def is_whole(path: Path, checksum: int | None) -> bool:
    """Format 1 has no checksums, so only the file's structure can tell there."""
    try:
        if checksum is not None:
            return checksum_of(path) == checksum
        if path.suffix == ".npy":
            np.load(path)
        else:
            deque(pickletools.genops(path.read_bytes()), maxlen=0)
    except UNREADABLE:
        return False
    return True


def checksum_of(path: Path) -> int:
    return zlib.crc32(path.read_bytes())
