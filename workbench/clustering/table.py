"""Reading a table that has no target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from workbench.api.errors import UserError, unknown_name
from workbench.data.dataset import typed_columns
from workbench.data.dialect import Dialect, Source
from workbench.data.marks import file_decimal
from workbench.data.reading import read_sheet

FEWEST_ROWS = 4


@dataclass(frozen=True)
class Unlabelled:
    name: str
    table: pd.DataFrame
    kinds: dict[str, str]  # of the table's columns
    ids: pd.Series | None
    warnings: list[str]


def read_unlabelled(
    source: Source, dialect: Dialect, drop: Sequence[str], types: Mapping[str, str], identifier: str | None
) -> Unlabelled:
    sheet = read_sheet(source, dialect)
    aside = [*drop, *([] if identifier is None else [identifier])]
    for name in [*aside, *types]:
        if name not in sheet.cells:
            raise unknown_name("column", name, sheet.cells.columns, sheet.name)
    if len(sheet.cells) < FEWEST_ROWS:
        raise UserError(f"Clustering needs at least {FEWEST_ROWS} rows, but {sheet.name} has {len(sheet.cells)}.")
    names = [name for name in sheet.cells if name not in aside]
    columns, table, _, notes = typed_columns(sheet, names, file_decimal(sheet, names), types)
    if not columns:
        raise UserError(f"No column of {sheet.name} is left to tell its rows apart. {' '.join(notes)}".strip())
    ids = None if identifier is None else sheet.cells[identifier]
    return Unlabelled(sheet.name, table, {column.name: column.kind for column in columns}, ids, sheet.notes + notes)
