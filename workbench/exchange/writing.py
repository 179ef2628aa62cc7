"""Writing a result's rows, as CSV or as a workbook, so that users' text stays text."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import pandas as pd

from workbench.api.errors import UserError, listed
from workbench.data.cells import TEXT, to_numbers

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
MOST_SHEET_ROWS = 1_048_576
LONGEST_SHEET_CELL = 32_767
UNSTORABLE = re.compile(r"[\x00-\x08\x0b-\x1f]")


def write_csv(pieces: Iterable[pd.DataFrame], out: TextIO | Path) -> list[str]:
    """Cells are written unchanged, as programs need them. It returns a warning if a spreadsheet would run some."""
    formulas: dict[str, None] = {}
    for number, table in enumerate(pieces):
        table.to_csv(out, mode="a" if number else "w", index=False, header=not number, lineterminator="\n")
        formulas |= dict.fromkeys(_formulas(table) if len(formulas) < 3 else [])
    warning = (
        f"A spreadsheet would run cells such as {listed(one[:40] for one in list(formulas)[:3])} as formulas. They are "
        "written unchanged, for programs. For a spreadsheet, `predict`, `query` and `cluster` take -o FILE.xlsx."
    )
    return [warning] if formulas else []


def write_workbook(pieces: Iterable[pd.DataFrame], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def stored(value: object) -> object:
        if not isinstance(value, str):
            if pd.isna(value):
                return None
            has_zone = getattr(value, "tzinfo", None)
            return stored(str(value)) if has_zone else value
        if len(value) > LONGEST_SHEET_CELL:
            raise UserError(f"A workbook's cell holds at most {LONGEST_SHEET_CELL:,} characters. Write CSV instead.")
        cell = WriteOnlyCell(sheet, UNSTORABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", value))
        cell.data_type = "s"
        return cell

    workbook = Workbook(write_only=True)
    rows = 1
    sheet = workbook.create_sheet()
    try:
        for number, table in enumerate(pieces):
            rows += len(table)
            if rows > MOST_SHEET_ROWS:
                raise UserError(f"A workbook holds at most {MOST_SHEET_ROWS:,} rows. Write CSV instead.")
            if number == 0:
                sheet.append(list(map(stored, table.columns)))
            for row in table.itertuples(index=False, name=None):
                sheet.append(list(map(stored, row)))
    finally:
        workbook.save(path)  # which also removes its temporary file


def _formulas(table: pd.DataFrame) -> Iterator[str]:
    """Negative numbers, and a lone sign, are harmless."""
    for cells in [table.columns.to_series(), *(cells for _, cells in table.items() if cells.dtype.kind == "O")]:
        text = cells.astype(TEXT)
        text = text[text.str.startswith(FORMULA_STARTS) & (text.str.len() > 1)].drop_duplicates()
        yield from text[to_numbers(text.reset_index(drop=True), ".").isna().to_numpy()].iloc[:3]
