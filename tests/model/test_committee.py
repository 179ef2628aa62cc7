import numpy as np
import pytest
from scipy.stats import entropy

from workbench.model.committee import disagreement


def test_the_measures_follow_their_definitions():
    outputs, weights = np.array([[[0.9, 0.1, 0]], [[0.6, 0.4, 0]], [[0.2, 0.8, 0]]]), np.array([0.5, 0.25, 0.25])
    divergence = weights @ [entropy(one[0], [0.65, 0.35, 0]) for one in outputs]
    assert disagreement(outputs, weights, "kl") == pytest.approx([divergence])
    assert disagreement(outputs, weights, "vote_entropy") == pytest.approx([entropy([0.75, 0.25])], abs=1e-5)
    assert disagreement(np.array([[[1.0]], [[1.0]], [[5.0]]]), weights, "variance") == pytest.approx([3])


@pytest.mark.parametrize("measure", ["kl", "vote_entropy"])
def test_shared_doubt_is_not_disagreement(measure):
    assert disagreement(np.full((2, 1, 2), [0.51, 0.49]), np.array([0.5, 0.5]), measure) == pytest.approx([0])
