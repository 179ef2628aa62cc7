"""Users' text stays text."""

import pandas as pd
import pytest
from openpyxl import load_workbook

from samples import table
from workbench.exchange.writing import write_csv


@pytest.mark.parametrize(
    ("cell", "is_run"), [("=1+1", True), ("@a", True), ("-a", True), ("-1.5", False), ("-", False)]
)
def test_only_what_a_spreadsheet_would_run_gets_a_warning(tmp_path, cell, is_run):
    assert len(write_csv([pd.DataFrame({"label": ["a", cell]})], tmp_path / "out.csv")) == is_run
    assert (tmp_path / "out.csv").read_text() == f"label\na\n{cell}\n"


def test_labels_stay_unchanged_in_csv_and_are_text_in_a_workbook(search, cli):
    frame = table().replace({"outcome": {"yes": "=1+1"}})
    frame.assign(key="\x07a").to_csv("new.csv", index=False)
    run = search(frame, learners="linear", trials=1, test=frame.drop(columns="outcome"))
    assert "A spreadsheet would run cells such as '=1+1'" in run.summary["warnings"][0]
    done = cli("predict", run.folder, "new.csv")
    assert ("\n=1+1\n" in done.out, "-o FILE.xlsx" in done.err) == (True, True)
    assert "Warning" not in cli("predict", run.folder, "new.csv", "--proba", "--id", "KEY", "-o", "out.xlsx").err
    rows = list(load_workbook("out.xlsx").active.iter_rows(min_row=2))
    assert [row[1].value for row in rows] == done.out.split()[1:]
    assert {"".join(cell.data_type for cell in row) for row in rows} == {"ssnn"}
