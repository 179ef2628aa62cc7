import sys

import pytest

from workbench.api import shell


@pytest.mark.parametrize(
    ("word", "on_windows", "elsewhere"),
    [
        ("runs/first", "runs/first", "runs/first"),
        ("C:\\runs\\first", "C:\\runs\\first", "'C:\\runs\\first'"),
        ("my runs & more", '"my runs & more"', "'my runs & more'"),
        ("it's $5", "'it''s $5'", """'it'"'"'s $5'"""),
        ("", '""', "''"),
    ],
)
def test_a_word_stays_text_in_the_systems_shell(monkeypatch, word, on_windows, elsewhere):
    for platform, expected in [("win32", on_windows), ("linux", elsewhere)]:
        monkeypatch.setattr(sys, "platform", platform)
        assert shell.quote(word) == expected
