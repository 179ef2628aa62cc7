"""An Excel worksheet as CSV, so that it is then read as any other file is."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from workbench.api.errors import UserError, describe, listed, unknown_name
from workbench.data.files.limits import check_expansion, check_width

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

Item = TypeVar("Item")

ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f])_")  # how a workbook stores a control character


def worksheet_as_csv(data: bytes, name: str, asked: str | None) -> bytes:
    import openpyxl

    from workbench.data.files.workbook_cells import fill_merged, merged_ranges

    try:
        check_expansion(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()), len(data), name)
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            sheet = _chosen(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True), name, asked)
            sheet.reset_dimensions()  # the stated size is often wrong
            rows = [_trimmed([_shown(cell) for cell in row]) for row in sheet.iter_rows()]
            fill_merged(rows, merged_ranges(sheet, name))
    except UserError:
        raise
    except Exception as error:  # a damaged workbook can fail in any way
        raise UserError(
            f"Cannot read {name} as an Excel workbook ({describe(error)}). If it is a zip archive, unpack it."
        ) from None
    width = max(map(len, rows), default=0)
    check_width(width, name)
    check_expansion(width * len(_trimmed(rows)), len(data), name)
    text = io.StringIO()
    csv.writer(text).writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _chosen(workbook: "Workbook", name: str, asked: str | None) -> "ReadOnlyWorksheet":
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    if asked is not None:
        if str(asked) not in sheets:
            raise unknown_name("sheet", str(asked), sheets, name)
        return sheets[str(asked)]
    widths = {title: _width(sheet) for title, sheet in sheets.items() if sheet.sheet_state == "visible"}
    # A sheet of notes has one column.
    used = [title for title in widths if widths[title] > 1] or [title for title in widths if widths[title]]
    if len(used) > 1:
        raise UserError(f"{name} has several sheets: {listed(used)}. Choose one with --sheet.")
    return sheets[used[0]] if used else workbook.worksheets[0]


def _width(sheet: "ReadOnlyWorksheet") -> int:
    sheet.reset_dimensions()
    rows = sheet.iter_rows(max_row=100, values_only=True)
    return max((sum(value is not None for value in row) for row in rows), default=0)


def _shown(cell: "ReadOnlyCell") -> str:
    """Write a cell as Excel would export it, but with every digit of a number, and dates in ISO 8601."""
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        return str(pd.Timedelta(value))
    if type(value) not in (int, float):
        return "" if value is None else ESCAPED.sub(lambda found: chr(int(found[1], 16)), str(value))
    layout = re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")  # without its literal text
    if type(value) is int and re.fullmatch("00+", layout):
        return str(value).zfill(len(layout))
    shown = f"{100 * value:.15g}%" if "%" in layout else str(value)
    # With three decimals, the point could be taken to set off thousands.
    return re.sub(r"(\.\d{3})(%?)$", r"\g<1>0\2", shown)


def _trimmed(items: list[Item]) -> list[Item]:
    while items and not items[-1]:
        items.pop()
    return items
