"""The tutorial's notebook, in a real kernel."""

import re
from html import unescape
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from samples import ROOT


class Watching(NotebookClient):
    """It keeps what the notebook's own outputs overwrite."""

    updates = ()

    def process_message(self, message, cell, index):
        if message["msg_type"] == "update_display_data":
            self.updates += (message["content"]["data"]["text/html"],)
        return super().process_message(message, cell, index)


@pytest.mark.slow
def test_a_search_shows_its_progress_and_a_run_its_report():
    Path("docs").mkdir()
    Path("examples").symlink_to(ROOT / "examples")
    text = (ROOT / "docs/tutorial.ipynb").read_text().replace("time=60", "trials=4, folds=2")
    client = Watching(nbformat.reads(text, 4), timeout=600, resources={"metadata": {"path": "docs"}})
    outputs = [output for cell in client.execute().cells for output in cell.get("outputs", [])]
    shares = [float(found[1]) for one in client.updates if (found := re.search(r'value="([\d.]+)', one))]
    assert shares == sorted(shares) and len(set(shares)) > 2
    assert any("best member" in one for one in client.updates) and client.updates[-1] == ""
    (framed,) = [html for one in outputs if "<iframe" in (html := one.get("data", {}).get("text/html", ""))]
    assert "<h1>Predicting Sale_Price</h1>" in unescape(framed) and "<h1>" not in framed
    (searching,) = [cell for cell in client.nb.cells if "workbench.search" in cell.source]
    assert [one.output_type for one in searching.outputs] == ["display_data"]
