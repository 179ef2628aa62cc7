from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from posed import make_folds
from samples import built, table, task_for
from workbench import row_losses
from workbench.api.arguments import wanted
from workbench.data.posing.splits import RowStructure


def combined(name, predictions, y, X=None, new=None, cv=None, **settings):
    """Fitted on the predictions, and applied to them or to `new` ones."""
    combiner = built("combiner", name, task_for(predictions[0], y), **settings)
    combiner.fit(predictions, y, **wanted(combiner.fit, X=X, cv=make_folds(y, 5, 0) if cv is None else cv))
    return combiner.predict(predictions if new is None else new, **wanted(combiner.predict, X=X))


def two_classes(*members):
    positive = np.array(members, dtype=float)
    return np.stack([1 - positive, positive], axis=2)


def labels(*members):
    return 0.1 + 0.7 * np.eye(3)[np.array(members)]


def test_mean_and_median():
    predictions, y = np.array([[[1.0]], [[2.0]], [[9.0]]]), np.zeros(1)
    assert combined("mean", predictions, y) == pytest.approx(4)
    assert combined("median", predictions, y) == 2


@pytest.mark.parametrize("name", ["weights", "greedy", "linear_stack"])
def test_opposite_errors_are_cancelled(name):
    y = np.linspace(0, 10, 3000)
    error = np.cos(40 * y)
    predictions = np.stack([y + error, y - 3 * error, y + 4])[..., None]
    assert combined(name, predictions, y)[:, 0] == pytest.approx(y, abs=0.1)


def test_the_product_rule_is_a_normalised_geometric_mean():
    # By symmetry the weights are equal, so odds of 9 and 1 give odds of 3.
    predictions = two_classes([0.9, 0.5, 0.1, 0.5], [0.5, 0.9, 0.5, 0.1])
    assert combined("product", predictions, np.array([1, 1, 0, 0]))[:, 1] == pytest.approx([0.75, 0.75, 0.25, 0.25])


def test_a_majority_beats_one_loud_member_and_ties_go_to_the_likelier():
    y = np.array([1, 0])
    assert combined("majority_vote", two_classes([0.6, 0.4], [0.6, 0.4], [0.0, 1.0]), y).round().tolist() == [
        [1, 2],
        [2, 1],
    ]
    assert combined("majority_vote", two_classes([0.9, 0.6], [0.4, 0.1]), y).argmax(axis=1).tolist() == [1, 0]


def test_votes_weigh_by_the_log_odds_of_accuracy():
    y = np.arange(8) % 2
    sound, shaky = y, np.r_[1 - y[:3], y[3:]]  # right on 8 and on 5 of 8, so the smoothed odds are 9 and 1.5
    tallies = combined("weighted_vote", two_classes(sound, shaky, shaky), y)
    assert tallies[0] == pytest.approx([np.log(9), 2 * np.log(1.5)], abs=1e-5)


def test_ranks_ignore_scale_and_are_taken_against_the_training_rows():
    generator = np.random.default_rng(0)
    y = np.arange(1000) % 2
    first, second = y + generator.normal(size=(2, 1000))
    predictions = two_classes(expit(5 * first), expit(second / 100))
    ranked, averaged = (roc_auc_score(y, combined(name, predictions, y)[:, 1]) for name in ("rank_mean", "mean"))
    assert ranked > averaged + 0.03
    training, new = two_classes([0.1, 0.2, 0.3, 0.4], [0.6, 0.7, 0.8, 0.9]), two_classes([0.4], [0.7])
    assert combined("rank_mean", training, y[:4], new=new)[0, 1] == pytest.approx((7 / 8 + 3 / 8) / 2)


def test_votes_weigh_by_precision_and_vetoes_by_recall():
    y = np.array([0, 0, 1, 1, 2, 2])
    # The first has precisions 1, 1/2, 1/2 and recalls 1, 1/2, 1/2. The second has 0, 1/2, 1 and 0, 1, 1.
    training = labels([0, 0, 1, 2, 1, 2], [1, 1, 1, 1, 2, 2])
    tallies = combined("vote_veto", training, y, new=labels([0, 1], [2, 1]), least_precision=0.6, least_recall=0.6)
    assert tallies == pytest.approx(np.array([[1, -1, 1], [-1, 0, -1]]), abs=1e-5)


@pytest.mark.parametrize("subsets", [["size", "colour,noise"], []], ids=["named", "drawn"])
def test_vote_veto_gets_members_on_their_own_columns(search, subsets):
    run = search(table("multiclass"), learners="linear", combiners="vote_veto", subsets=subsets, trials=4)
    seen = {tuple(columns) for columns in run.leaderboard["columns"]}
    assert seen == {("size",), ("colour", "noise")} if subsets else {len(columns) for columns in seen} == {2}
    assert run.summary["combiners"] == ["vote_veto"]
    assert (run.predict(table("multiclass", seed=1)) == table("multiclass", seed=1)["outcome"]).mean() > 0.65


@pytest.mark.parametrize("kind", ["regression", "binary"])
def test_the_gate_trusts_each_member_in_its_own_regime(kind):
    generator = np.random.default_rng(0)
    X, truth, noise = generator.normal(size=(800, 3)), generator.normal(size=800), generator.normal(size=800)
    members = np.stack([np.where(X[:, 0] > 0, truth, noise), np.where(X[:, 0] > 0, noise, truth)])
    if kind == "regression":
        loss, y, predictions = "squared_error", truth, members[..., None]
    else:
        loss, y, predictions = "log_loss", (truth > 0).astype(int), two_classes(*expit(8 * members))
    gated, fixed = (row_losses(loss, y, combined(name, predictions, y, X)).mean() for name in ("gating", "weights"))
    assert gated < 0.4 * fixed


def test_the_gate_is_checked_on_the_hosts_splits():
    """Which member is right differs by group, and the features only name the group."""
    generator, groups = np.random.default_rng(0), np.arange(600) // 20
    y, noise = generator.normal(size=(2, 600))
    predictions = np.stack([np.where(groups % 2 == side, y, noise) for side in (0, 1)])[..., None]
    X = np.eye(30)[groups]

    def loss(cv):
        return row_losses("squared_error", y, combined("gating", predictions, y, X, cv=cv)).mean()

    fixed = row_losses("squared_error", y, combined("weights", predictions, y)).mean()
    assert loss(make_folds(y, 5, 0)) < 0.1 * fixed
    assert loss([]) == pytest.approx(fixed, rel=0.01)
    held_out = make_folds(y, 5, 0, RowStructure(groups))
    test = held_out[-1].test
    gated = combined("gating", predictions, y, X, cv=held_out)
    assert row_losses("squared_error", y[test], gated[test]).mean() > 0.5 * fixed


def test_the_tree_stack_corrects_what_the_linear_one_cannot():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 2)))
    y = (X[0] + 2 * (X[1] > 0)).to_numpy()
    predictions = np.stack([X[0], X[0] + 0.1])[..., None]
    trees, line = (
        combined(name, predictions, y, X, **more)
        for name, more in (("tree_stack", {"rounds": 100}), ("linear_stack", {}))
    )
    assert row_losses("squared_error", y, trees).mean() < 0.5 * row_losses("squared_error", y, line).mean()


def test_the_tree_stack_goes_on_after_a_round_that_finds_no_split():
    X = pd.DataFrame(np.linspace(-1, 1, 120))
    y, flat = X[0].to_numpy(), np.zeros((1, 120, 1))
    assert row_losses("squared_error", y, combined("tree_stack", flat, y, X, rounds=100)).mean() < 0.8 * y.var()


NAMES = [
    *("gating", "greedy", "linear_stack", "majority_vote", "mean", "median", "product"),
    *("rank_mean", "tree_stack", "vote_veto", "weighted_vote", "weights"),
]
AVERAGES = ["gating", "greedy", "mean", "median", "weights"]
seeded_examples = settings(derandomize=True, deadline=None, database=None, max_examples=15)


def record_of(name):
    return import_module(f"workbench_plugins.combiners.{name}").workbench_combiners()[0]


@st.composite
def cases(draw, name, kinds=None):
    """Predictions, with exact zeros, ones and ties; targets, which may lack a class; and perhaps weights."""
    kind = draw(st.sampled_from(sorted(kinds or record_of(name).tasks)))
    outputs = {"regression": 1, "binary": 2}.get(kind) or draw(st.integers(3, 5))
    members, rows = draw(st.integers(1, 5)), draw(st.integers(6, 30))
    predictions = draw(arrays(int, (members, rows, outputs), elements=st.integers(0, 20))).astype(float)
    if kind == "regression":
        y = draw(arrays(int, rows, elements=st.integers(0, 20))).astype(float)
    else:
        predictions[..., 0] += predictions.sum(axis=2) == 0
        predictions /= predictions.sum(axis=2, keepdims=True)
        y = np.append(draw(arrays(int, rows - 1, elements=st.integers(0, outputs - 1))), outputs - 1)
    weights = draw(st.none() | arrays(float, rows, elements=st.floats(0.01, 10)))
    return predictions, y, weights


def fitted_on(name, predictions, y, weights):
    """A function from the places of some rows to the combiner's outputs for them."""
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    features = pd.DataFrame if record_of(name).view == "native" else np.array
    combiner = built("combiner", name, task_for(predictions[0], y))
    offers = wanted(combiner.fit, X=features(X), cv=make_folds(y, 3, 0))
    combiner.fit(predictions, y, sample_weight=weights, **offers)
    return lambda rows=slice(None): combiner.predict(
        predictions[:, rows], **wanted(combiner.predict, X=features(X[rows]))
    )


@pytest.mark.parametrize("name", NAMES)
@seeded_examples
@given(data=st.data())
def test_outputs_are_valid_and_each_row_stands_alone(name, data):
    predictions, y, weights = data.draw(cases(name))
    given_predictions, predict = predictions.copy(), fitted_on(name, predictions, y, weights)
    outputs = predict()
    assert outputs.shape == predictions.shape[1:]
    assert np.isfinite(outputs).all()
    if outputs.shape[1] > 1 and not record_of(name).returns_scores:
        assert outputs.min() >= 0
        assert outputs.sum(axis=1) == pytest.approx(1)
    rows = data.draw(st.lists(st.integers(0, len(y) - 1), min_size=1, max_size=5))
    assert predict(rows) == pytest.approx(outputs[rows], abs=1e-6)
    assert (predictions == given_predictions).all()


# The gate and the trees draw random numbers for each member, and greedy selection gives ties to the first.
@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("gating", "greedy", "tree_stack")])
@seeded_examples
@given(data=st.data())
def test_the_order_of_the_members_does_not_matter(name, data):
    predictions, y, weights = data.draw(cases(name))
    order = data.draw(st.permutations(range(len(predictions))))
    one, other = (fitted_on(name, members, y, weights)() for members in (predictions, predictions[order]))
    if name in ("weights", "product", "linear_stack"):  # several solutions may be as good
        loss = task_for(predictions[0], y).loss
        one, other = (np.average(row_losses(loss, y, outputs), weights=weights) for outputs in (one, other))
    assert one == pytest.approx(other, rel=1e-2, abs=1e-3)


@pytest.mark.parametrize("name", AVERAGES)
@seeded_examples
@given(data=st.data())
def test_an_average_lies_between_its_members(name, data):
    predictions, y, weights = data.draw(cases(name, {"regression"}))
    outputs = fitted_on(name, predictions, y, weights)()
    assert (predictions.min(axis=0) - 1e-6 <= outputs).all()
    assert (outputs <= predictions.max(axis=0) + 1e-6).all()


@pytest.mark.parametrize("name", ["weights", "greedy"])
@seeded_examples
@given(data=st.data())
def test_a_fitted_average_is_no_worse_than_its_best_member(name, data):
    predictions, y, weights = data.draw(cases(name))
    everyone = np.array([fitted_on(name, predictions, y, weights)(), *predictions])
    losses = np.average(row_losses(task_for(predictions[0], y).loss, y, everyone), axis=1, weights=weights)
    assert losses[0] <= 1.001 * losses[1:].min() + 1e-6
