"""The word `none` is an answer, where NA is a blank."""

import numpy as np
import pandas as pd
import pytest

import workbench
from samples import table
from saving import trained, typed


def with_cells(name, cells):
    return table().assign(**{name: np.resize(cells, 240)}).to_csv(index=False)


@pytest.mark.parametrize(
    ("cells", "flags", "labels"),
    [
        (["yes", "no", "none"], {}, ["no", "none", "yes"]),
        (["Yes", "No", "None", "NA"], {}, ["No", "None", "Yes"]),
        (["true", "false", "NONE", ""], {}, ["NONE", "false", "true"]),
        (["1", "2", "3", "none"], {}, ["1", "2", "3", "none"]),
        (["1", "none"], {}, ["1", "none"]),
        (["True", "False", "None"], {}, [False, True]),
        (["yes", "no", "none"], {"task": "binary"}, ["no", "yes"]),
        (["yes", "no", "none"], {"missing": ["outcome=none"]}, ["no", "yes"]),
        (["yes", "no", "n/a"], {"missing": ["outcome!=n/a"]}, ["n/a", "no", "yes"]),
        (["1.5", "2.5", "4", "none"], {}, []),
    ],
    ids=str,
)
def test_it_is_a_class_beside_other_classes(cells, flags, labels):
    assert trained(with_cells("outcome", cells), **flags).target.labels == labels


def test_one_none_among_many_numbered_labels_is_a_class_too():
    assert len(trained(with_cells("outcome", [*"123" * 20, "none"])).target.classes) == 4


def test_it_is_a_level_of_a_feature_beside_yes_and_no():
    dataset = trained(with_cells("x", ["yes", "no", "none", ""]), target="outcome")
    assert typed(dataset, with_cells("x", ["none", ""]))[0]["x"][:2].tolist() == ["none", np.nan]
    assert trained(with_cells("x", ["True", "False", "None"]), target="outcome").table["x"].count() == 160


def test_in_new_rows_a_word_is_a_label_if_it_was_learnt_as_one():
    cells = pd.Series(["yes", "no", "none", "NA", ""], dtype="string")
    for learnt, count in ((["yes", "no"], 2), (["yes", "no", "none"], 3), (["yes", "no", "none", "NA", "maybe"], 4)):
        target = trained(with_cells("outcome", learnt)).target
        assert target.is_labelled(cells, ".").tolist() == [True] * count + [False] * (5 - count)


@pytest.mark.parametrize("word", ["none", "NA"])
def test_the_classifier_learns_every_label(word):
    X = pd.DataFrame({"x": np.tile([0, 5, 10], 50) + np.random.default_rng(0).normal(size=150)})
    y = ["yes", "no", word] * 50
    model = workbench.WorkbenchClassifier(trials=1, jobs=1, learners=["linear"], combiners=["mean"]).fit(X, y)
    assert model.summary_["rows"] == 150
    assert model.score(X, y) > 0.95
