"""The bundled views: text, dates, what they learn from the target, and large tables."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from posed import make_folds
from samples import task_for
from workbench.data.cells import TEXT
from workbench.data.posing.splits import RowStructure
from workbench_plugins.learners._boosting import as_matrix
from workbench_plugins.views import _text
from workbench_plugins.views._text import terms_of
from workbench_plugins.views.arithmetic import Arithmetic
from workbench_plugins.views.dense import Dense, Robust
from workbench_plugins.views.native import Native
from workbench_plugins.views.piecewise import Piecewise
from workbench_plugins.views.ranked import Ranked
from workbench_plugins.views.target_encoded import TargetEncoded

VIEWS = [Dense, Robust, Ranked, Piecewise, Native, TargetEncoded, Arithmetic]
ENGLISH = ([f"word{number}" for number in range(200)], " ", ["not good", "Good, not"])
CHINESE = ([chr(0x4E00 + number) for number in range(200)], "", ["很差", "很好"])


def fit(view, table, y, cv=None, weights=None):
    """The fitted view, and its training rows' matrix."""
    fitted = view(task_for(table, y))
    return fitted, fitted.fit_transform(table, y, make_folds(y, 5, 0) if cv is None else cv, weights)


def numbers(matrix):
    return as_matrix(matrix) if isinstance(matrix, pd.DataFrame) else matrix


def texts(cells):
    return pd.DataFrame({"note": pd.Series(cells, dtype=TEXT)})


def reviews(seed, language=ENGLISH, rows=300):
    """Random words, with the verdict among them. In English, only the order of two words tells it."""
    (words, space, verdicts), generator = language, np.random.default_rng(seed)
    y, words = generator.integers(2, size=rows), np.array(words)
    return texts(
        [space.join([*generator.choice(words, 4), verdicts[one], *generator.choice(words, 4)]) for one in y]
    ), y


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("language", [ENGLISH, CHINESE], ids=["English", "Chinese"])
def test_text_becomes_features_that_tell_the_target(view, language):
    (table, y), (new, truth) = reviews(0, language), reviews(1, language)
    fitted, training = fit(view, table, y)
    for matrix, target in ((training, y), (fitted.transform(new), truth)):
        assert abs(roc_auc_score(target, numbers(matrix)[:, 10]) - 0.5) > 0.49


def test_ranks_spread_out_a_skewed_column_and_skip_a_flag():
    table = pd.DataFrame({"amount": np.exp(np.arange(200) / 10), "flag": np.arange(200) % 2 * 1.0})
    fitted, matrix = fit(Ranked, table, np.arange(200) % 2)
    assert matrix.shape == (200, 3)
    assert np.corrcoef(matrix[:, 2], np.arange(200))[0, 1] > 0.999
    assert fitted.transform(table.iloc[:1].assign(amount=1e30))[0, 2] == pytest.approx(matrix[-1, 2], abs=0.001)


def test_a_stray_value_is_drawn_in_but_a_trend_and_a_rare_flag_are_not():
    table = pd.DataFrame({"size": np.tile([-1.0, 1.0], 500), "rare": np.eye(1000)[0]})
    view, matrix = fit(Dense, table, np.arange(1000.0))
    later = view.transform(pd.DataFrame({"size": [10.0, 700.0, -700.0], "rare": [1.0, 50.0, 0.0]}))
    assert later[:, 0] == pytest.approx([10, 20, -20])
    assert [matrix[0, 1], *later[:2, 1]] == pytest.approx([999**0.5] * 3)


def test_text_gives_its_length_and_words():
    table = texts(["It's  good, really.", "", "东京很好", "हिन्दी भाषा", "ok👍", "?!"])
    features = fit(Native, table, np.arange(6.0))[1]
    assert features["note (length)"].tolist() == [19, 0, 4, 11, 3, 2]
    assert features["note (words)"].tolist() == [4, 0, 4, 2, 2, 0]


def test_terms_ignore_case_and_punctuation_and_never_change():
    """Saved models hold these hashes."""
    for cell in ("very good", " Very, GOOD!"):
        assert terms_of(texts([cell])["note"]).hashes.tolist() == [2330432914, 673777904, 3864491234]


def test_topics_separate_texts_with_no_help_from_the_target():
    generator, side = np.random.default_rng(0), np.arange(200) % 2
    table = texts([" ".join(f"w{word + 30 * one}" for word in generator.integers(30, size=8)) for one in side])
    topics = fit(Native, table, generator.normal(size=200))[1].filter(like="topic")
    assert max(abs(roc_auc_score(side, topic) - 0.5) for _, topic in topics.items()) == 0.5


@pytest.mark.parametrize(
    "cells", [[""] * 12, [f"only{row}" for row in range(12)], ["same"] * 12, ["a", "!"] * 6], ids=str
)
@pytest.mark.parametrize("y", [np.arange(12.0), np.arange(12) % 3], ids=["values", "classes"])
def test_text_with_next_to_no_words_is_harmless(cells, y):
    fitted, training = fit(Dense, texts(cells), y)
    new = fitted.transform(texts(["", "new words", "two others"]))
    assert (len(training), new.shape[1]) == (12, training.shape[1])
    assert np.abs(np.vstack([training, new])).max() <= 20  # the furthest that `dense` goes, in standard deviations
    # After the length and the count of words come the topics and scores, to which unknown words are no words.
    assert new[1:, 2:] == pytest.approx(new[[0, 0], 2:])
    assert (np.ptp(training[:, :2], axis=0) > 0).tolist() == [len(set(map(len, cells))) > 1, "!" in cells]


def test_long_text_is_learnt_from_a_sample_and_stored_small(monkeypatch):
    monkeypatch.setattr(_text, "CHARACTERS_AT_ONCE", 200_000)
    table, y = reviews(0, ([f"word{number}" for number in range(5000)], *ENGLISH[1:]), rows=6000)
    fitted, training = fit(Native, table, y)
    for matrix in (training, fitted.transform(table)):
        assert abs(roc_auc_score(y, matrix["note (score 1)"]) - 0.5) > 0.49
    assert len(pickle.dumps(fitted)) < 200_000
    assert b"word1" not in pickle.dumps(fitted)


def test_dates_become_elapsed_days_and_calendar_parts():
    times = np.array(["2024-02-29T18:00", "1969-12-31T06:00", "9999-12-31", "NaT"], "datetime64[us]")
    features = fit(Native, pd.DataFrame({"at": times}), np.arange(4.0))[1]
    assert list(features) == ["at", "at (month)", "at (day)", "at (dayofweek)", "at (hour)"]
    expected = [[19782.75, 2, 29, 3, 18], [-0.75, 12, 31, 2, 6], [2932896, 12, 31, 4, 0], [np.nan] * 5]
    np.testing.assert_array_equal(features, expected)


def mixed(seed, rows=200):
    table, y = reviews(seed, rows=rows)
    generator = np.random.default_rng(seed)
    return table.assign(
        size=generator.normal(size=rows),
        steps=np.where(np.arange(rows) % 9, generator.integers(8, size=rows), np.nan),
        shop=pd.Categorical.from_codes(generator.integers(-1, 90, size=rows), range(90)),
        at=pd.to_datetime(generator.integers(10**9, size=rows), unit="s"),
    ), y


@pytest.mark.parametrize("view", VIEWS)
def test_a_row_does_not_depend_on_the_others(view):
    fitted, new = pickle.loads(pickle.dumps(fit(view, *mixed(0))[0])), mixed(1, rows=12)[0]
    alone = np.vstack([numbers(fitted.transform(new.iloc[[row]])) for row in range(len(new))])
    np.testing.assert_array_equal(alone, numbers(fitted.transform(new)))


def named_groups(rows=400, size=10):
    """A category and a text that only name the group, whose target is its own."""
    groups = np.arange(rows) // size
    table = texts([f"from the shop{group}" for group in groups]).assign(shop=pd.Categorical(groups))
    return table, np.random.default_rng(0).normal(size=rows // size)[groups], groups


LEARNT = ["note (score 1)", "encoded 0"]


def test_no_group_gives_its_own_target_away():
    table, y, groups = named_groups()
    by_row, by_group = (
        fit(TargetEncoded, table, y, make_folds(y, 5, 0, ties))[1] for ties in (RowStructure(), RowStructure(groups))
    )
    assert by_row[LEARNT].corrwith(pd.Series(y)).min() > 0.9
    assert by_group[LEARNT].corrwith(pd.Series(y)).max() < 0.1


def test_no_row_is_encoded_from_the_future():
    table, _, _ = named_groups()
    generator = np.random.default_rng(1)
    times, y = generator.permutation(400), (generator.random(400) < 0.2).astype(int)
    cv = make_folds(y, 5, 0, RowStructure(times=times), 1 / 6)
    before = fit(TargetEncoded, table, y, cv)[1]
    for _, test in cv:
        is_later = times >= times[test].min()
        after = fit(TargetEncoded, table, np.where(is_later, generator.permutation(y), y), cv)[1]
        is_known = times <= times[test].max()
        assert after[is_known].equals(before[is_known])
        assert is_known.all() or not after.equals(before)
    earliest = cv[0].train
    assert before.loc[earliest, LEARNT].to_numpy() == pytest.approx(np.mean(y[earliest] == 0))
    assert (before.loc[earliest, "encoded 1"] == 0).all()


def test_with_no_splits_every_training_row_gets_the_prior():
    table, y, _ = named_groups()
    y = (y > 0.5).astype(int)
    assert fit(TargetEncoded, table, y, [])[1][LEARNT].to_numpy() == pytest.approx(np.mean(y == 0))


def test_target_means_are_weighted_and_shrunk():
    table = pd.DataFrame({"shop": pd.Categorical(list("aabb"), categories=list("abc"))})
    fitted = fit(TargetEncoded, table, np.array([0, 1, 0, 1]), weights=np.array([9.0, 1, 6, 4]))[0]
    encoded = fitted.transform(pd.DataFrame({"shop": pd.Categorical(list("abc"))}))
    # Class 0 has 15 of the weight of 20, and the prior counts as 10 rows.
    assert encoded.to_numpy() == pytest.approx(np.array([[16.5 / 20, np.log(10)], [13.5 / 20, np.log(10)], [0.75, 0]]))


def test_a_blank_is_encoded_as_a_value_of_its_own():
    steps = np.tile([0, 1, 2, 3, 4, np.nan], 100)
    fitted = fit(TargetEncoded, pd.DataFrame({"steps": steps}), np.isnan(steps).astype(int))[0]
    encoded = fitted.transform(pd.DataFrame({"steps": [np.nan, 4, 2.5, 9]}))["encoded 0"]
    assert encoded.tolist() == pytest.approx([(50 / 6) / 110, (100 + 50 / 6) / 110, 5 / 6, 5 / 6])


def test_the_text_score_follows_the_rows_that_count():
    (table, y), (new, truth) = reviews(0), reviews(1)
    is_true = np.arange(len(y)) % 3 == 0
    fitted = fit(Native, table, np.where(is_true, y, 1.0 - y), weights=np.where(is_true, 3, 1e-6))[0]
    assert roc_auc_score(truth, fitted.transform(new)["note (score 1)"]) > 0.99


@pytest.mark.parametrize("weighted", [False, True])
def test_a_ratio_is_found_among_many_columns(weighted):
    table = pd.DataFrame(np.exp(np.random.default_rng(0).normal(size=(1000, 14)))).add_prefix("x")
    is_true = (np.arange(1000) % 3 == 0) | (not weighted)
    y = np.where(is_true, table["x3"] > table["x12"], table["x0"] > table["x1"]).astype(int)
    added = fit(Arithmetic, table, y, weights=np.where(is_true, 3, 1e-6) if weighted else None)[1].iloc[:, 14]
    assert set(added.name.strip("()").split()[::2]) == {"x3", "x12"}
    assert roc_auc_score(y[is_true], added[is_true]) in (0, 1)


@pytest.mark.parametrize("view", VIEWS)
def test_many_levels_and_classes_stay_narrow_and_small(view):
    codes = np.random.default_rng(0).integers(100_000, size=5000)
    table = pd.DataFrame({"shop": pd.Categorical.from_codes(codes, range(100_000))})
    fitted, matrix = fit(view, table, codes % 100)
    assert matrix.shape[1] < 200
    assert pd.DataFrame(matrix).select_dtypes("category").empty
    assert len(pickle.dumps(fitted)) < 500_000


def test_many_categories_share_a_limit_on_their_flags():
    codes = np.random.default_rng(0).integers(32, size=(1000, 200))
    table = pd.DataFrame({f"c{place}": pd.Categorical(column) for place, column in enumerate(codes)})
    assert fit(Dense, table, np.arange(200) % 2)[1].shape[1] == 10_000 + 2 * 1000


@pytest.mark.parametrize("view", [Dense, Piecewise, TargetEncoded])
def test_a_large_table_gets_the_same_matrix_in_single_precision(view, monkeypatch):
    table, y = mixed(0, rows=500)
    expected = fit(view, table, y)[1]
    monkeypatch.setattr("workbench_plugins.views.dense.CELLS_AT_ONCE", 1)
    matrix = view(replace(task_for(table, y), n_rows=10**6)).fit_transform(table, y, make_folds(y, 5, 0))
    assert pd.DataFrame(matrix).dtypes.iloc[-1] == np.float32
    np.testing.assert_allclose(numbers(matrix), numbers(expected), atol=1e-4)


def test_a_very_wide_table_is_screened_by_some_views_and_left_whole_by_others():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2100))).add_prefix("x")
    y = (table["x2000"] + 2 * table["x7"].abs()).to_numpy()
    fitted, matrix = fit(TargetEncoded, table, y)
    assert matrix.shape[1] == 200
    assert {"x7", "x2000"} <= set(matrix)
    pd.testing.assert_frame_equal(fitted.transform(table), matrix)
    assert fit(Native, table, y)[1].shape[1] == 2100


def coded_pairs(seed, matter):
    """The target follows each pair of levels, or else each level alone."""
    effects, generator = np.random.default_rng(99).normal(size=(30, 30)), np.random.default_rng(seed)
    shop, day, other = generator.integers(30, size=(3, 6000))
    y = (effects[shop, day] if matter else effects[shop, 0] + effects[0, day]) + generator.normal(0, 0.5, 6000)
    columns = {"day": np.where(other == 0, np.nan, day), "shop": pd.Categorical(shop), "other": pd.Categorical(other)}
    return pd.DataFrame(columns), y


def test_levels_that_matter_together_get_their_own_target_means():
    (view, matrix), (table, y) = fit(TargetEncoded, *coded_pairs(0, True)), coded_pairs(1, True)
    new = view.transform(table)
    assert new.corrwith(pd.Series(y)).max() > 0.7
    assert matrix.corrwith(pd.Series(coded_pairs(0, True)[1])).max() < new.corrwith(pd.Series(y)).max() + 0.02
    assert not fit(TargetEncoded, *coded_pairs(0, False))[0].crosses_.strides_.size


def test_a_constrained_column_is_in_no_cross():
    table, y = coded_pairs(0, True)
    view = TargetEncoded(replace(task_for(table, y), monotone={"day": 1}))
    view.fit_transform(table, y, make_folds(y, 5, 0))
    assert "day" not in view.crosses_.names_
