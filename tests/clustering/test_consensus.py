import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from workbench import UserError
from workbench.clustering.batch import varied_batch
from workbench.clustering.consensus import find_consensus, mirkin
from workbench.clustering.points import as_points


def blobs(rows=150, count=3):
    centres = [[10 * np.cos(angle), 10 * np.sin(angle)] for angle in np.arange(count) * 2 * np.pi / count]
    X, groups = make_blobs(rows, centers=centres, cluster_std=0.7, random_state=0)
    return pd.DataFrame(X, columns=["x", "y"]), groups


def all_partitions(rows):
    found = [[0]]
    for _ in range(rows - 1):
        found = [[*labels, last] for labels in found for last in range(max(labels) + 2)]
    return np.array(found)


def distances_by_pairs(candidates, members):
    ours, theirs = (labels[:, :, None] == labels[:, None, :] for labels in (candidates, members))
    return (ours[:, None] != theirs).sum(axis=(1, 2, 3)) // 2


@pytest.mark.slow
@pytest.mark.parametrize("count", [None, 2, 3])
def test_the_consensus_is_as_near_as_the_best_of_all_partitions(count):
    candidates = all_partitions(7)
    candidates = candidates[candidates.max(axis=1) + 1 == count] if count else candidates
    for seed in range(40):
        members = np.random.default_rng(seed).integers(2 + seed % 3, size=(5 + seed % 4, 7))
        found = find_consensus(members, count)
        assert found.distance == distances_by_pairs(found.labels[None], members)[0]
        assert found.distance == sum(mirkin(found.labels, member) for member in members)
        rows, twins = np.nonzero((members[:, :, None] == members[:, None, :]).all(axis=0))
        parts_twins = (candidates[:, rows] != candidates[:, twins]).any(axis=1)  # it may pay only under a fixed count
        assert found.distance == distances_by_pairs(candidates[~parts_twins] if count else candidates, members).min()


@pytest.mark.slow
def test_the_consensus_of_noisy_members_is_truer_than_each_and_needs_no_matrix_of_pairs():
    generator = np.random.default_rng(0)
    truth = generator.integers(5, size=30_000)
    members = np.where(generator.random((15, len(truth))) < 0.15, generator.integers(5, size=(15, len(truth))), truth)
    tracemalloc.start()
    found = find_consensus(members)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert adjusted_rand_score(truth, found.labels) > 0.99
    assert max(adjusted_rand_score(truth, member) for member in members) < 0.8
    assert peak < len(truth) ** 2 / 8  # one bit a pair


def test_clusters_are_numbered_by_size_and_a_disputed_row_is_unstable():
    found = find_consensus(np.array([[5, 5, 9, 9, 9, 9], [1, 1, 0, 0, 0, 0], [0, 0, 0, 1, 1, 1]]))
    assert found.labels.tolist() == [1, 1, 0, 0, 0, 0]
    assert found.stability == pytest.approx((2 + np.array([2 / 3, 2 / 3, 1 / 6, 3 / 4, 3 / 4, 3 / 4])) / 3)


def test_a_member_with_a_cluster_for_each_row_is_outvoted():
    truth = np.arange(600) % 3
    assert find_consensus(np.stack([truth, np.arange(600), truth])).labels.tolist() == truth.tolist()


def test_more_clusters_than_the_members_tell_apart_are_refused():
    with pytest.raises(UserError, match="only 2 groups"):
        find_consensus(np.array([[0, 0, 1, 1]]), 3)


def test_points_do_not_depend_on_units_and_survive_a_wild_value():
    table = blobs()[0]
    assert as_points(table * [1e6, 1e-3] + 5) == pytest.approx(as_points(table), abs=1e-4)
    table.loc[0, "x"] = 1e12
    assert as_points(table)[1:, 0].std() > 0.8


def test_texts_lie_near_their_like():
    texts = pd.array(["the cat purrs", "a cat purrs softly", "engine oil leak", "oil leak again", ""], "str")
    points = as_points(pd.DataFrame({"note": texts}))
    assert np.argsort(np.linalg.norm(points[:4, None] - points[:4], axis=2))[:, 1].tolist() == [1, 0, 3, 2]


def test_a_near_duplicate_comes_after_even_a_worthless_row():
    points = np.array([[0.0], [0.001], [1.0], [2.0]])
    assert varied_batch(points, np.array([9, 8, 1, 0]), 9).tolist() == [0, 2, 3, 1]
