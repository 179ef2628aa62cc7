"""From a file or a data frame to sheets: named columns, whose text is not yet typed."""

import gc
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.compute as compute

from workbench.api.errors import UserError, describe, listed
from workbench.data.cells import TEXT, arrow
from workbench.data.files.delimited import scan_delimited
from workbench.data.files.dialect import UNSTATED, Dialect, Sheet, Source, is_path, name_of
from workbench.data.files.limits import MOST_CELLS, check_expansion, check_width
from workbench.data.files.non_data_rows import without_non_data_rows
from workbench.data.files.stored import StoredFile
from workbench.data.files.workbook import worksheet_as_csv

GZIP, ZIP, PARQUET, OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal")


def read_sheet(source: Source, dialect: Dialect = UNSTATED) -> Sheet:
    (sheet,) = read_pieces(source, dialect, sys.maxsize)
    return sheet


def read_pieces(source: Source, dialect: Dialect, cells: int) -> Iterator[Sheet]:
    """A file in one or more pieces of about this many cells, or more if it is very wide. A data frame is one piece."""
    name = name_of(source)
    if not is_path(source):
        yield Sheet(_tidy_frame(_as_frame(source), name), name, replace(dialect, separator=None, header=None))
        return
    if Path(source).is_dir():  # Windows would speak of permissions
        raise UserError(f"Cannot read {source}: Is a directory.")
    try:
        yield from _read_file(Path(source), dialect, cells)
    except FileNotFoundError:
        raise UserError(f"There is no file {source}.") from None
    except (OSError, pyarrow.ArrowException) as error:
        raise UserError(f"Cannot read {source}: {getattr(error, 'strerror', None) or describe(error)}.") from None


def _read_file(path: Path, dialect: Dialect, cells: int) -> Iterator[Sheet]:
    with path.open("rb") as file:
        start = file.read(4)
        is_held = start == ZIP or not path.is_file()  # a pipe can be read only once
        data = start + file.read() if is_held else b""
    if start == OLD_EXCEL:
        raise UserError(f"{path.name} is an old or encrypted Excel workbook. Save it as .xlsx or CSV.")
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") and start.lstrip().startswith((b"{", b"[")):
        raise UserError(f"{path.name} is JSON, which is not read. Save it as CSV, or pass the frame from pd.read_json.")
    if start == ZIP:
        data = worksheet_as_csv(data, path.name, dialect.sheet)
        dialect = replace(dialect, separator=",")
    location, size = (pyarrow.py_buffer(data), len(data)) if is_held else (str(path), path.stat().st_size)
    stored = StoredFile(path.name, location, size, start.startswith(GZIP))
    yield from _parquet_pieces(stored, dialect, cells) if start == PARQUET else _text_pieces(stored, dialect, cells)


def _text_pieces(stored: StoredFile, dialect: Dialect, size: int) -> Iterator[Sheet]:
    file = scan_delimited(stored, dialect)
    done = 0
    names = pd.Index(_names(file.header.names, stored.name, ", or pass --header 0 if that row is data"))
    notes = file.text.notes + file.header.notes
    for table, is_last in _cut(without_non_data_rows(file.tables, stored.name, notes), _rows_in(size, len(names))):
        columns = {index: pd.array(column, TEXT, copy=False) for index, column in enumerate(table.columns)}
        cells = pd.DataFrame(columns, pd.RangeIndex(done, done + len(table)), copy=False)
        done += len(table)
        cells.columns = names
        yield Sheet(cells, stored.name, file.dialect, notes.copy(), 1.0 if is_last else done / file.text.lines)
        notes.clear()


def _parquet_pieces(stored: StoredFile, dialect: Dialect, size: int) -> Iterator[Sheet]:
    import pyarrow.parquet

    # In nanoseconds, Spark's dates would wrap round outside the years 1677 to 2262.
    file = pyarrow.parquet.ParquetFile(
        stored.open(), pre_buffer=False, buffer_size=2**16, coerce_int96_timestamp_unit="us"
    )
    rows = file.metadata.num_rows
    width = file.metadata.num_columns
    done = 0
    check_width(width, stored.name)
    if rows * width > MOST_CELLS:
        raise UserError(f"{stored.name} has over {MOST_CELLS:,} cells, which is the limit.")
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_expansion(sum(group.total_byte_size for group in groups), stored.size, stored.name)
    batches = file.iter_batches(max(min(_rows_in(size, width), rows), 1), use_threads=False)
    tables = (pyarrow.Table.from_batches([batch]) for batch in batches) if rows else [file.schema_arrow.empty_table()]
    for table, is_last in _cut(tables, _rows_in(size, width)):
        frame = _from_arrow(table)
        frame.index = pd.RangeIndex(done, done + len(frame))
        done += len(frame)
        found = replace(dialect, separator=None, header=None)
        yield Sheet(_tidy_frame(frame, stored.name), stored.name, found, [], 1.0 if is_last else done / rows)


def _rows_in(cells: int, width: int) -> int:
    """Each column of each piece has a cost of its own, so a very wide table is not cut into slivers."""
    return max(cells // max(width, 1), min(width // 10, 500), 1)


def _cut(tables: Iterable[pyarrow.Table], rows: int) -> Iterator[tuple[pyarrow.Table, bool]]:
    """Tables of this many rows, and then the rest, each with whether it is the last."""
    held: list[pyarrow.Table] = []
    for table in tables:
        held.append(table)
        while sum(map(len, held)) > rows:
            joined = pyarrow.concat_tables(held)
            yield joined.slice(0, rows), False
            held = [joined.slice(rows)]
    yield pyarrow.concat_tables(held), True


def _as_frame(source: Source) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):
        return _from_arrow(pyarrow.table(source))
    raise UserError(f"Expected a pandas or polars data frame, or the path of a file, not {type(source).__name__}.")


def _from_arrow(table: pyarrow.Table) -> pd.DataFrame:
    """An index with a name is a column. Whole numbers with gaps keep all their digits, as they may be codes."""
    exact = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.uint64(): pd.UInt64Dtype()}
    frame = table.to_pandas(date_as_object=False, use_threads=False, types_mapper=exact.get)
    return frame.reset_index(drop=not any(frame.index.names) or bool(set(frame.index.names) & set(frame)))


def _names(given: Iterable[object], where: str, or_else: str = "") -> list[str]:
    names = [str(name).strip() or f"Unnamed: {index}" for index, name in enumerate(given)]
    check_width(len(names), where)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{where} has more than one column called {listed(repeated)}. Rename them{or_else}.")
    return names


def _tidy_frame(frame: pd.DataFrame, where: str) -> pd.DataFrame:
    frame = frame.set_axis(_names(frame.columns.tolist(), where), axis="columns")
    for index, (name, dtype) in enumerate(frame.dtypes.items()):
        if not isinstance(dtype, pd.CategoricalDtype) and dtype.kind not in "biufmM":
            cells = frame[name]
            try:
                tidied = _tidy(cells)
            except UnicodeError:
                raise UserError(f"Column {name!r} of {where} holds bytes that are not text.") from None
            if tidied is not cells:
                frame.isetitem(index, tidied)
    return frame


def _tidy(cells: pd.Series) -> object:
    """Numbers stay numbers, whatever holds them: as text, their points could be taken to set off thousands."""
    was_text = cells.dtype == TEXT
    if not was_text:
        cells = cells.astype(object).infer_objects()
        if cells.dtype.kind in "biufmM":
            return cells
        if pd.api.types.infer_dtype(cells) in NUMERIC_OBJECTS:
            numbers = pd.to_numeric(cells)
            if numbers.dtype.kind in "iuf":
                return numbers
        cells = cells.astype(TEXT)
    given = arrow(cells)
    trimmed = compute.utf8_trim_whitespace(given.fill_null("") if given.null_count else given)
    return cells if was_text and trimmed.equals(given) else pd.array(trimmed, TEXT, copy=False)


def release_memory() -> None:
    """Give back the memory of a dropped sheet. Its text is larger than the typed table, and Arrow would keep it."""
    gc.collect()
    pyarrow.default_memory_pool().release_unused()
