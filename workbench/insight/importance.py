"""Permutation importance (Breiman 2001) of the whole model and of each learner's members, by the user's own columns.

Each row goes only through the fold models and combiners that never saw it.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.api.losses import row_losses
from workbench.data.problem import Problem
from workbench.insight.findings import Tables
from workbench.insight.sampling import mean_and_error
from workbench.insight.subject import Feature, Layers, Subject, batch_size
from workbench.model.graph import FINAL, Graph

FIRST_BATCH = 600  # rows to predict, before their cost is known


@dataclass(frozen=True)
class Rises:
    """The rises in loss on one fold."""

    places: np.ndarray
    whole: np.ndarray  # (places, features)
    learners: dict[str, np.ndarray]  # the weighted sum over the places, for each feature


def loss_rises(problem: Problem, subject: Subject, features: Sequence[Feature], draws: int, seconds: float) -> Rises:
    """A worker's job: `draws` shuffles, or as many as the time allows. A small fold's rows get several each."""
    deadline = time.monotonic() + seconds
    subject.load()
    generator, truth = np.random.default_rng([problem.task.seed, subject.places[0]]), problem.truth[subject.places]
    picks, most = np.arange(draws) % len(truth), batch_size(problem, len(features) + 1)
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(truth), len(features))))
    done, size = 0, most if np.isinf(seconds) else min(FIRST_BATCH // (len(features) + 1) + 1, most)
    while done < draws and size > 0:
        before, batch = time.monotonic(), picks[done : done + size]
        layers, lines = subject.swaps(problem, batch, features, generator)
        y = np.resize(truth.y[batch], len(layers[FINAL]))
        y[lines] = truth.y[batch, None]
        for name, predictions in _by_learner(subject.graph, layers).items():
            losses = row_losses(truth.loss, y, predictions)
            np.add.at(sums[name], batch, losses[lines] - losses[: len(batch), None])
        done, now = done + len(batch), time.monotonic()
        size = int(min(size * (deadline - now) / (now - before), 8 * size, most))
    counts = np.bincount(picks[:done])[:, None]
    places, rises = subject.places[: len(counts)], {name: one[: len(counts)] / counts for name, one in sums.items()}
    whole, weights = rises.pop(FINAL), _weights(problem, places)
    return Rises(places, whole, {name: weights @ values for name, values in rises.items()})


def ranked(problem: Problem, features: Sequence[Feature], folds: Sequence[Rises]) -> tuple[list[Feature], Tables]:
    """The features that are not blocks, the most important first, and the tables."""
    names, places = list(problem.table), np.concatenate([fold.places for fold in folds])
    means, errors = mean_and_error(problem, places, np.concatenate([fold.whole for fold in folds]))
    order = [place for place in np.argsort(-means, kind="stable") if features[place].kind != "block"]
    labels = [features[place].label(names) for place in order]
    whole = {
        "feature": labels,
        "first_column": [names[features[place].columns[0]] for place in order],
        "columns": [len(features[place].columns) for place in order],
        "importance": means[order],
        "standard_error": errors[order],
    }
    columns = pd.DataFrame(
        [
            (names[column], mean / parts, error / parts, feature.kind, len(feature.columns), names[feature.columns[0]])
            for feature, mean, error in zip(features, means, errors, strict=True)
            for parts in [len(feature.columns) if feature.kind == "block" else 1]
            for column in feature.columns
        ],
        columns=["column", "importance", "standard_error", "shuffled_as", "columns_together", "first_column"],
    )
    total = _weights(problem, places).sum()
    learners = {
        name: np.sum([fold.learners[name] for fold in folds], axis=0)[order] / total for name in folds[0].learners
    }
    return [features[place] for place in order], {
        "importance": pd.DataFrame(whole).assign(rows=len(places)),
        "importance_by_column": columns.sort_values("importance", ascending=False, kind="stable"),
        # A learner may be called anything, so its name alone cannot be a heading.
        "importance_by_learner": pd.DataFrame(
            {"feature": labels} | {f"in {name}": learners[name] for name in learners}
        ),
    }


def _by_learner(graph: Graph, layers: Layers) -> Layers:
    """The whole model's outputs, and the weighted average of each learner's members."""
    families = defaultdict(list)
    for member in graph.members:
        if member.parts:
            families[member.learner].append(member)
    return {FINAL: layers[FINAL]} | {
        learner: np.average([layers[one.name] for one in members], 0, [one.weight + 1e-9 for one in members])
        for learner, members in families.items()
    }


def _weights(problem: Problem, places: np.ndarray) -> np.ndarray:
    return np.ones(len(places)) if problem.truth.weights is None else problem.truth.weights[places]
