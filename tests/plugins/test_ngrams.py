"""The learner for free text."""

import pickle

import numpy as np
import pandas as pd

from samples import fitted, table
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
    assert "towards “&lt;b&gt;”" in headings and headings.index("“calm”") < headings.index("“cross”")
    (furious,) = [row for row in rows[:3] if ">furious<" in row]
    *_, to_calm, to_cross = (float(cell.partition("<")[0]) for cell in furious.split("<td>")[1:])
    assert to_cross > 1 > 0 > to_calm


def test_a_word_from_copies_of_one_cell_is_no_top_term():
    cells = ["ask doctor quill"] * 20 + [f"{['calm', 'cross'][row % 2]} on day {row}" for row in range(100)]
    X, y = pd.DataFrame({"note": pd.Series(cells, dtype=TEXT)}), np.append(np.ones(20, int), np.arange(100) % 2)
    terms = {line["top term"] for line in fitted("ngrams", X, y).findings(X, y)}
    assert "cross" in terms and "quill" not in terms


def test_text_without_spaces_has_pairs_of_characters_for_terms():
    generator, y = np.random.default_rng(0), np.arange(200) % 2
    fillers = ["".join(map(chr, generator.integers(0x4E00, 0x4F00, 8))) for _ in y]
    cells = [one + ["很差", "满意"][label] + one[::-1] + "。" for one, label in zip(fillers, y, strict=True)]
    X = pd.DataFrame({"note": pd.Series(cells, dtype=TEXT), "tag": pd.Series(["<b>fine</b>"] * 200, dtype=TEXT)})
    effects = {line["top term"]: line[1] for line in fitted("ngrams", X, y).findings(X, y)}
    assert effects["note: 满意"] > 0.5 > -0.5 > effects["note: 很差"] and "tag: fine" in effects


def test_it_takes_part_only_where_there_is_text(search):
    assert "ngrams" in search(notes(120), learners=None, trials=3).summary["trained"]
    assert "ngrams" not in search(table(), learners=None, trials=3).summary["trained"]
    assert search(table(), learners="ngrams", trials=1).summary["has_learnt"]
