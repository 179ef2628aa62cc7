"""What the bundled combiners share."""

import numpy as np

from workbench_plugins.learners._network import softmax

CLIP = 1e-6


class WeightedAverage:
    """Subclasses set `weights_` in `fit`."""

    weights_: np.ndarray

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return np.tensordot(self.weights_, predictions, axes=1)


def centred_logs(predictions: np.ndarray) -> np.ndarray:
    """Logits shaped (members, classes, rows): numpy sums over few classes faster along an early axis."""
    logs = np.log(np.maximum(predictions.transpose(0, 2, 1).copy(), CLIP))
    return logs - logs.mean(axis=1, keepdims=True)


def shares_of(y: np.ndarray, sample_weight: np.ndarray | None) -> np.ndarray:
    """Each row's share of a mean."""
    return np.full(len(y), 1 / len(y)) if sample_weight is None else sample_weight / sample_weight.sum()


def cross_entropy(logits: np.ndarray, y: np.ndarray, shares: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean log loss of logits shaped (classes, rows), and its slope at each of them."""
    slopes = softmax(logits, axis=0)
    truth = (y, np.arange(len(y)))
    loss = -np.log(np.maximum(slopes[truth], 1e-300)) @ shares
    slopes[truth] -= 1
    return loss, slopes * shares


def votes(predictions: np.ndarray) -> np.ndarray:
    """True at each member's likeliest class, in the shape of the predictions."""
    return predictions.argmax(axis=2)[..., None] == np.arange(predictions.shape[2])


def with_ties_broken(tallies: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Among classes with equal tallies, the one with the highest mean probability leads."""
    return tallies + 1e-6 * predictions.mean(axis=0)
