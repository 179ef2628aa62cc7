"""The learner for free text."""

import pickle

import numpy as np
import pandas as pd
import pytest

from samples import fitted, table
from workbench import UserError
from workbench.data.cells import TEXT

STEMS = {"calm": "tranquil", "cross": "furious", "<b>": "marvel"}


def notes(rows, seed=0, is_misspelt=True):
    """One word of each tells its class. With a random ending, that word is hardly ever seen twice."""
    generator = np.random.default_rng(seed)

    def letters(count):
        return "".join(generator.choice(list("bcdfghjkpswxyz"), count))

    labels = generator.choice(list(STEMS), rows)
    cells = [f"{letters(5)} the {STEMS[one]}{letters(4 * is_misspelt)} and {letters(6)}" for one in labels]
    return pd.DataFrame({"note": pd.Series(cells, dtype=TEXT), "mood": labels})


def numbered(frame):
    return frame[["note"]], pd.factorize(frame["mood"], sort=True)[0]


def test_it_sees_a_stem_in_words_that_it_has_never_met_and_keeps_none_of_them():
    model, (X, y) = fitted("ngrams", *numbered(notes(200))), numbered(notes(200, seed=1))
    assert (model.predict(X) == y).all()
    assert b"furious" not in pickle.dumps(model)


def test_blank_cells_and_other_columns_count():
    X = pd.DataFrame({"note": pd.Series([None, ""] * 50, dtype=TEXT), "size": np.arange(100.0)})
    model = fitted("ngrams", X, 3 * X["size"].to_numpy())
    np.testing.assert_allclose(model.predict(X.iloc[[25, 75]]), [75, 225], atol=20)
    assert model.findings(X, X["size"]) == []


def test_the_report_shows_the_top_terms_under_the_classes_names(search):
    run = search(notes(300, is_misspelt=False), learners="ngrams", trials=1, has_report=True)
    page = (run.folder / "report.html").read_text("utf-8")
    headings, *rows = page.partition("Inside ngrams-1")[2].partition("</table>")[0].split("<tr>")[1:]
    assert "towards &lt;b&gt;" in headings and headings.index("towards calm") < headings.index("towards cross")
    (furious,) = [row for row in rows[:3] if "note: furious" in row]
    *_, to_calm, to_cross = (float(cell.partition("<")[0]) for cell in furious.split("<td>")[1:])
    assert to_cross > 1 > 0 > to_calm


def test_it_takes_part_only_where_there_is_text(search):
    assert "ngrams" in search(notes(120), learners=None, trials=3).summary["trained"]
    assert "ngrams" not in search(table(), learners=None, trials=3).summary["trained"]
    with pytest.raises(UserError, match="needs a column of free text"):
        search(table(), learners="ngrams", trials=1)
