import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from samples import built, table, task_for
from workbench import row_losses
from workbench.api.arguments import wanted


def combined(name, predictions, y, X=None, new=None, **settings):
    """Fitted on the predictions, and applied to them or to `new` ones."""
    combiner = built("combiner", name, task_for(predictions[0], y), **settings)
    combiner.fit(predictions, y, **wanted(combiner.fit, X=X))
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


def test_the_tree_stack_corrects_what_the_linear_one_cannot():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 2)))
    y = (X[0] + 2 * (X[1] > 0)).to_numpy()
    predictions = np.stack([X[0], X[0] + 0.1])[..., None]
    trees, line = (
        combined(name, predictions, y, X, **more)
        for name, more in (("tree_stack", {"rounds": 100}), ("linear_stack", {}))
    )
    assert row_losses("squared_error", y, trees).mean() < 0.5 * row_losses("squared_error", y, line).mean()
