"""scikit-learn's forests, grown until a deadline and kept as a few plain arrays.

Its own trees take 64 bytes a node and 8 more a class, so five folds of one forest can reach a gigabyte.
These take 16 bytes a node, and open under any later scikit-learn.
"""

import math
import time
from typing import Any, Self

import numpy as np
from optuna.trial import BaseTrial
from sklearn import ensemble

from workbench import Task
from workbench_plugins.learners._estimator import Estimator

TREES_A_GROVE = 10
TIME_SHARE = 0.35  # of what it is offered: more trees add little, and other learners can use the rest
MOST_TREES = 100  # in each fold's model
MOST_NODES = 1_000_000
MOST_VALUES = 16_000_000
TREE_BYTES = 32_000_000  # the most for one of scikit-learn's, while it is grown
ROWS_AT_ONCE = 4000
LIGHT = 0.5  # of the mean weight


class Forest(Estimator):
    def __init__(self, loss: str, kind: str, settings: dict[str, Any], random_state: int | None = None) -> None:
        self.loss = loss
        self.kind = kind
        self.settings = settings
        self.random_state = random_state

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        deadline: float = math.inf,
        sample_weight: np.ndarray | None = None,
        directions: np.ndarray | None = None,
    ) -> Self:
        X, y = np.asfortranarray(X, np.float32), self._fit_target(y, sample_weight)
        fewest = 2 * len(y) * (64 + 8 * self.n_classes_) // TREE_BYTES  # leaves grow with a large table
        settings = self.settings | {"min_samples_leaf": max(self.settings["min_samples_leaf"], fewest)}
        settings |= {} if directions is None else {"monotonic_cst": directions}
        grower = getattr(ensemble, self.kind + ("Classifier" if self.n_classes_ else "Regressor"))
        deadline -= (1 - TIME_SHARE) * (deadline - time.monotonic()) if math.isfinite(deadline) else 0
        seeds = np.random.RandomState(self.random_state)
        self.groves_: list[dict[str, np.ndarray]] = []
        for _ in range(MOST_TREES // TREES_A_GROVE):
            began = time.monotonic()
            weights = None if sample_weight is None else _without_light_rows(sample_weight, seeds)
            trees = grower(TREES_A_GROVE, random_state=seeds, **settings).fit(X, y, weights).estimators_
            self.groves_.append(_flatten([tree.tree_ for tree in trees]))
            is_large = sum(len(grove["right"]) for grove in self.groves_) > MOST_NODES
            is_large |= sum(grove["values"].size for grove in self.groves_) > MOST_VALUES
            if is_large or 2 * time.monotonic() - began > deadline:
                break
        return self

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        X = np.ascontiguousarray(X, np.float32)
        chunks = [X[start : start + ROWS_AT_ONCE] for start in range(0, len(X), ROWS_AT_ONCE)]
        return np.concatenate(
            [np.mean([_mean_leaf(grove, chunk) for grove in self.groves_], axis=0) for chunk in chunks]
        )


def _without_light_rows(weights: np.ndarray, generator: np.random.RandomState) -> np.ndarray:
    """A row that hardly counts would still get a leaf of its own. So it takes part by lot, and then weighs more."""
    floor = LIGHT * weights.mean()
    return np.where(generator.random(len(weights)) * floor < weights, np.maximum(weights, floor), 0)


def _flatten(trees: list[Any]) -> dict[str, np.ndarray]:
    """Trees end to end. They are stored depth first, so a node's left child is the next node."""
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    feature = np.concatenate([tree.feature for tree in trees])
    right = np.concatenate([tree.children_right + root for tree, root in zip(trees, roots, strict=True)])
    exact = np.concatenate([tree.threshold for tree in trees])
    threshold = exact.astype(np.float32)
    threshold = np.where(threshold > exact, np.nextafter(threshold, np.float32(-np.inf)), threshold)
    is_leaf = feature < 0
    # A leaf sends every row to the right, which is itself.
    feature[is_leaf], threshold[is_leaf], right[is_leaf] = 0, -np.inf, np.flatnonzero(is_leaf)
    values = np.concatenate([tree.value[tree.feature < 0, 0] for tree in trees]).astype(np.float32)
    # Most leaves of a classifier hold one class, and those share the rows of an identity matrix.
    width, is_pure = values.shape[1], values.max(axis=1) == 1
    value_row = np.zeros(len(feature), np.int32)
    value_row[is_leaf] = np.where(is_pure, values.argmax(axis=1), width + np.cumsum(~is_pure) - 1)
    return {
        "roots": roots,
        "feature": feature.astype(np.int32),
        "threshold": threshold,
        "right": right.astype(np.int32),
        "value_row": value_row,
        "values": np.concatenate([np.eye(width, dtype=np.float32), values[~is_pure]]),
    }


def _mean_leaf(grove: dict[str, np.ndarray], X: np.ndarray) -> np.ndarray:
    """Walk every row down every tree at once."""
    feature, threshold, right, cells = grove["feature"], grove["threshold"], grove["right"], X.ravel()
    leaves = np.repeat(grove["roots"], len(X))
    walking, nodes = np.arange(len(leaves)), leaves.copy()
    starts = np.tile(np.arange(len(X)) * X.shape[1], len(grove["roots"]))
    while len(walking):
        for _ in range(4):
            goes_left = cells.take(starts + feature.take(nodes)) <= threshold.take(nodes)
            others = right.take(nodes)
            nodes = others + goes_left * (nodes + 1 - others)  # faster than np.where on unpredictable branches
        leaves[walking] = nodes
        inner = np.flatnonzero(right.take(nodes) != nodes)
        walking, nodes, starts = walking.take(inner), nodes.take(inner), starts.take(inner)
    values = grove["values"].take(grove["value_row"].take(leaves), axis=0)
    return values.reshape(len(grove["roots"]), len(X), -1).mean(axis=0, dtype=float)


def build_forest(kind: str, trial: BaseTrial, task: Task) -> Forest:
    settings: dict[str, Any] = {
        "max_features": trial.suggest_float("max_features", 0.02, 1.0),
        "min_samples_leaf": trial.suggest_int("min_samples_leaf", 1, 30, log=True),
    }
    if task.is_classification:
        settings["criterion"] = "entropy" if task.n_classes < 10 else "gini"
    return Forest(task.loss, kind, settings)
