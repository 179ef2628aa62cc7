from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from posed import truth_of
from workbench.model.scoring import score

OF_LABELS = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "macro_f1": partial(metrics.f1_score, average="macro"),
    "matthews": metrics.matthews_corrcoef,
    "quadratic_kappa": partial(metrics.cohen_kappa_score, weights="quadratic"),
}


@pytest.mark.parametrize(
    ("name", "classes"), [*((name, classes) for name in OF_LABELS for classes in (2, 5)), ("f1", 2)]
)
def test_label_metrics_agree_with_scikit_learn(catalogue, name, classes):
    y, others = np.random.default_rng(0).integers(classes, size=(2, 200))
    labels = np.where(np.arange(200) % 2, y, others // 2)
    expected = OF_LABELS.get(name, metrics.f1_score)(y, labels)
    assert catalogue.of_kind("metric")[name].score(y, labels) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "theirs"), [("log_loss", metrics.log_loss), ("roc_auc", partial(metrics.roc_auc_score, multi_class="ovr"))]
)
def test_probability_metrics_agree_with_scikit_learn(catalogue, name, theirs):
    y, probabilities = np.arange(90) % 3, np.random.default_rng(0).dirichlet([1, 1, 1], 90)
    assert score(truth_of(catalogue.of_kind("metric")[name], y), probabilities) == pytest.approx(
        theirs(y, probabilities)
    )


def test_auc_counts_ties_as_half(catalogue):
    y, scores = np.array([0, 0, 1, 1]), np.array([0.1, 0.5, 0.5, 0.9])
    assert catalogue.of_kind("metric")["roc_auc"].score(y, scores) == 3.5 / 4


def test_wape(catalogue):
    assert catalogue.of_kind("metric")["wape"].score(np.array([10.0, -30]), np.array([12.0, -22])) == 0.25
