"""What only workbooks, Parquet files and escaped CSV can hold."""

import datetime
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
from openpyxl import Workbook

from saving import saved, trained
from workbench import UserError
from workbench.data.files.reading import read_sheet


def workbook(rows, merged=()):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("data.xlsx")
    return Path("data.xlsx")


def test_merged_cells_hold_their_value_but_a_title_stays_a_title():
    rows = [["Sales"], ["region", "low", "high"], ["north", 1, 2], [None, 3, 4], ["south", 5, None], [None, 7, 8]]
    cells = read_sheet(workbook(rows, ["A1:C1", "A3:A4", "A5:A6", "B5:C5"])).cells
    assert cells.to_dict("list") == {"region": ["north"] * 2 + ["south"] * 2, "low": [*"1357"], "high": [*"2458"]}


def test_formulas_with_no_saved_value_are_refused():
    with pytest.raises(UserError, match="formulas with no saved value, in 'B2', 'B3'"):
        read_sheet(workbook([["a", "b"], [1, "=A2*2"], [2, "=A3*2"]]))


def test_durations_are_seconds_and_line_breaks_are_line_breaks():
    rows = [
        [datetime.timedelta(hours=13 * row, seconds=1), "a_x000D_\nb" if row % 2 else "c_x000D_"] for row in range(12)
    ]
    dataset = trained(workbook([["took", "label"], *rows]))
    assert dataset.table["took"].tolist() == [46_800 * row + 1 for row in range(12)]
    assert sorted(dataset.target.classes) == ["a\r\nb", "c"]


def test_sparks_far_dates_keep_their_year():
    dates = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1), datetime.datetime(2024, 1, 31)]
    pyarrow.parquet.write_table(pyarrow.table({"day": dates}), "data.parquet", use_deprecated_int96_timestamps=True)
    assert read_sheet("data.parquet").cells["day"].tolist() == list(map(pd.Timestamp, dates))


@pytest.mark.parametrize("before", [0, 200])
@pytest.mark.parametrize(
    ("written", "cell"),
    [
        (r'"say \"hi\" now"', 'say "hi" now'),
        (r'"a 5\", in C:\temp"', r'a 5", in C:\temp'),
        (r"one\, two", "one, two"),
        ('"C:\\temp\\"', "C:\\temp\\"),
        ('"{""a"": ""x\\""y""}"', '{"a": "x\\"y"}'),
    ],
)
def test_a_backslash_is_an_escape_only_where_the_file_needs_one(written, cell, before):
    cells = read_sheet(saved("n,note,y\n" + "1,plain,a\n" * before + f"2,{written},b\n3,\\N,a\n")).cells
    assert cells.to_numpy()[-2:].tolist() == [["2", cell, "b"], ["3", "\\N", "a"]]
