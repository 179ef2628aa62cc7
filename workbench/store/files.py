"""Writing so that a reader sees all of a file or none of it."""

import json
import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def committing(path: Path) -> Iterator[Path]:
    """A place to write a file or folder, which takes the final name only once it is whole."""
    draft, former = (path.with_name(f".{path.name}.{stage}") for stage in ("draft", "former"))
    _remove(draft)  # left by a writer that was killed
    try:
        yield draft
        if path.is_dir() and draft.is_dir():  # a folder can replace only an empty one
            _remove(former)
            path.replace(former)
        draft.replace(path)
        _remove(former)
    finally:
        _remove(draft)


def write_table(path: Path, table: "pd.DataFrame") -> None:
    """A data frame as CSV, in which no text can become a formula in a spreadsheet."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    table.astype(object).map(as_text).rename(columns=as_text).to_csv(path, index=False)


def write_json(path: Path, value: object) -> None:
    with committing(path) as draft:
        draft.write_text(to_json(value, indent=2) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def to_json(value: object, indent: int | None = None) -> str:
    """Strict JSON: NaN and infinity become null, and a plugin's odd setting becomes its repr."""
    return json.dumps(_plain(value), indent=indent, default=repr)


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {key if isinstance(key, str | int | float) else str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
