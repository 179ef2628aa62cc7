"""From a file or a data frame to cells: named columns, whose text is not yet typed."""

import csv
import gzip
import io
import os
import zlib
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
import clevercsv
import pandas as pd
import pyarrow
import pyarrow.csv

from workbench.api.errors import UserError, listed

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]

HEAD_LINES = 40
OTHER_FORMATS = {b"PK\x03\x04": "an Excel workbook or a zip archive", b"PAR1": "a Parquet file"}


def name_of(source: Source) -> str:
    return Path(source).name if isinstance(source, str | os.PathLike) else "the data frame"


def read_cells(source: Source) -> pd.DataFrame:
    """Text comes back stripped, with "" for a blank. A frame's numbers and dates keep their types."""
    if isinstance(source, str | os.PathLike):
        frame = _parse(_read_text(Path(source)), name_of(source))
    elif isinstance(source, pd.DataFrame):
        frame = source
    else:
        raise UserError(f"Expected a pandas DataFrame or the path of a CSV file, not {type(source).__name__}.")
    names = [str(name).strip() or f"Unnamed: {place}" for place, name in enumerate(frame.columns)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{name_of(source)} has more than one column called {listed(repeated)}. Rename them.")
    columns = {name: _tidy(column) for name, (_, column) in zip(names, frame.items(), strict=True)}
    # A separator at the end of each line leaves a column with no name and no values.
    kept = {name: c for name, c in columns.items() if not (name.startswith("Unnamed: ") and is_blank(c).all())}
    return pd.DataFrame(kept, index=frame.index)


def is_text(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, pd.StringDtype)


def is_blank(cells: pd.Series) -> pd.Series:
    return cells == "" if is_text(cells) else cells.isna()


def as_text(cells: pd.Series) -> pd.Series:
    if is_text(cells):
        return cells
    text = cells.astype("str").fillna("").str.strip()
    # A blank turns a frame's whole numbers into floats.
    values = cells.cat.categories if isinstance(cells.dtype, pd.CategoricalDtype) else cells
    return text.str.removesuffix(".0") if values.dtype.kind == "f" else text


def _tidy(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind in "biufM":
        return column
    return column.astype("str").fillna("").str.strip()


def _read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
    except FileNotFoundError:
        raise UserError(f"There is no file {path}.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if kind := OTHER_FORMATS.get(data[:4]):
        raise UserError(f"{path.name} is {kind}. Save the table as CSV, or pass it from Python as a data frame.")
    decoded = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise UserError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV.")
    return str(decoded).removeprefix("\ufeff")


def _parse(text: str, name: str) -> pd.DataFrame:
    if not text.strip():
        raise UserError(f"{name} is empty.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UserError(f"Line {line} of {name} holds a NUL character, so it is damaged or is not text. Remove that.")
    lines = io.StringIO(text, newline=None)
    head = list(islice(lines, HEAD_LINES))
    dialect = clevercsv.Detector().detect("".join(head)[:50_000], delimiters=[",", ";", "\t", "|"])
    delimiter = (dialect and dialect.delimiter) or ","
    try:
        header, skipped = _find_header(head, delimiter)
    except csv.Error as error:
        raise UserError(f"Cannot read {name} as CSV: {error}.") from None
    body = "".join(head[skipped:]) + lines.read()
    if not body.strip():
        return pd.DataFrame(columns=header, dtype="str")
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t{delimiter}"):
            ragged.append(row)
        return "error" if ragged else "skip"

    places = [str(place) for place in range(len(header))]
    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(body.encode()),
            pyarrow.csv.ReadOptions(column_names=places, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=len(header) > 1,  # in a single column, an empty line is a blank cell
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pyarrow.string())),
        )
    except pyarrow.ArrowInvalid as error:
        if not ragged:
            raise UserError(f"Cannot read {name} as CSV: {error}") from None
        row = ragged[0]
        raise UserError(
            f"Row {row.number} of {name} has {row.actual_columns} cells, but the header has {len(header)}: "
            f"{row.text[:80]!r}. Look for a stray or missing {delimiter!r} or quote."
        ) from None
    return table.to_pandas().set_axis(header, axis="columns")


def _find_header(head: list[str], delimiter: str) -> tuple[list[str], int]:
    """The header, and the lines up to its end. It is the first full row: titles and notes fill few cells."""
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in reader if any(cell.strip() for cell in row)]
    if not rows:
        raise csv.Error("it has no header")
    width = Counter(len(row) for row, _ in reversed(rows)).most_common(1)[0][0]
    filled = [sum(bool(cell.strip()) for cell in row) for row, _ in rows]
    full = [found for found, count in zip(rows, filled, strict=True) if 2 * count > max(filled)]
    return next((found for found in full if len(found[0]) >= width - 1), rows[0])
