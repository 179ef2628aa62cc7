"""Choosing columns one at a time, each for what it adds to those before it. These jobs run in workers.

A quick booster judges. A near copy of a chosen column adds nothing, so it gets no seat, however important it is alone.
"""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.api.losses import softmax
from workbench.api.records import View
from workbench.data.posing.problem import Problem
from workbench.data.posing.splits import Split
from workbench.fitting.learner import fit_view, sample_of

if TYPE_CHECKING:
    import lightgbm

MOST_ROWS = 6000
FEWEST_ROWS = 1000
MOST_CELLS = 500_000
SHORTLIST = 5
JUDGING_ROWS = 1500  # to test candidates on
ROUNDS = 40
SETTINGS = {"learning_rate": 0.15, "lambda_l2": 5, "max_bin": 63, "extra_trees": True, "max_delta_step": 3.0}
QUIET = {"verbosity": -1, "num_threads": 1, "force_col_wise": True, "feature_pre_filter": False}


def forward_selection(
    problem: Problem, view: View, split: Split, first: Sequence[str], sizes: Sequence[int], seconds: float
) -> tuple[list[str], list[np.ndarray]]:
    """The columns in order of choice, starting with `first`, and the test rows' predictions from so many of them.

    A size of all the columns needs no choice. When the time is up, the remaining seats go by one booster's gains.
    """
    deadline = time.monotonic() + seconds
    judge = _Judge(problem, view, split)
    names = list(problem.table)
    chosen = [names.index(name) for name in first]
    wanted = max((one for one in sizes if one < len(names)), default=0)
    loss = np.inf
    while len(chosen) < wanted:
        ranked = judge.by_gain(chosen)
        count = len(chosen) // 8 + 1
        if time.monotonic() > deadline or not judge.folds:
            chosen += ranked
            break
        losses = {column: judge.loss([*chosen, column]) for column in ranked[: SHORTLIST + count - 1]}
        # If none helps by itself, the booster's favourite may yet help together with another.
        best = sorted(losses, key=losses.__getitem__) if min(losses.values()) < loss else ranked
        chosen = chosen + best[:count]
        loss = losses[best[0]]
    order = list(dict.fromkeys([*chosen[:wanted], *range(len(names))]))
    return [names[column] for column in order], [judge.predict(order[:size]) for size in sizes if len(split.test)]


class _Judge:
    """A sample of a split's training rows as one matrix, in which each of the user's columns owns a block."""

    def __init__(self, problem: Problem, view: View, split: Split) -> None:
        task = self._task = problem.task
        most = np.clip(MOST_CELLS // (task.n_columns * max(task.n_classes // 3, 1)), FEWEST_ROWS, MOST_ROWS)
        rows = sample_of(problem, split.train, int(most))
        blocks = []
        table = problem.rows_of(np.append(rows, split.test))
        for name, cells in table.items():
            if cells.dtype.kind == "f":
                blocks.append(cells.to_numpy()[:, None])
            else:
                transformer, known = fit_view(view, problem.with_columns([name]), rows)
                unknown = [transformer.transform(table[[name]].iloc[len(rows) :])] if len(split.test) else []
                blocks.append(np.vstack([known, *unknown]))
        self._owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        self._X, self._X_test = np.split(np.hstack(blocks), [len(rows)])
        y = problem.y[rows]
        self._weights = problem.fitting_weights(rows)
        self._centre, self._spread = (0.0, 1.0) if task.n_classes else (float(y.mean()), float(y.std()) or 1.0)
        self._y = (y - self._centre) / self._spread
        folds = problem.splits_within(rows)[::-1]
        self.folds = folds[: 1 + JUDGING_ROWS // len(folds[0].test)] if folds else []

    def by_gain(self, chosen: list[int]) -> list[int]:
        """The other columns, by how much they explain of what the chosen ones leave."""
        rows = np.arange(len(self._y))
        start = self._scores(self._fit(chosen, rows), self._X[:, self._of(chosen)]) if chosen else None
        gains = np.bincount(self._owners, self._fit(None, rows, start).feature_importance("gain"))
        return [int(column) for column in np.argsort(-gains, kind="stable") if column not in chosen]

    def loss(self, columns: list[int]) -> float:
        total = 0.0
        for train, test in self.folds:
            scores = self._scores(self._fit(columns, train), self._X[test][:, self._of(columns)])
            y = self._y[test]
            if self._task.n_classes:
                losses = -np.log(self._probabilities(scores)[np.arange(len(y)), y.astype(int)] + 1e-7)
            else:
                losses = np.abs(scores - y) ** (1 if self._task.loss == "absolute_error" else 2)
            total += np.average(losses, weights=None if self._weights is None else self._weights[test])
        return total

    def predict(self, columns: list[int]) -> np.ndarray:
        scores = self._scores(self._fit(columns, np.arange(len(self._y))), self._X_test[:, self._of(columns)])
        if self._task.n_classes:
            return self._probabilities(scores)
        return np.tile(scores[:, None] * self._spread + self._centre, self._task.n_outputs)

    def _of(self, columns: list[int] | None) -> slice | np.ndarray:
        return slice(None) if columns is None else np.isin(self._owners, columns)

    def _fit(self, columns: list[int] | None, rows: np.ndarray, start: np.ndarray | None = None) -> "lightgbm.Booster":
        import lightgbm

        classes = self._task.n_classes
        settings: dict[str, object] = {**SETTINGS, **QUIET}
        settings |= {"num_leaves": int(np.clip(len(rows) // 150, 4, 20)), "min_data_in_leaf": min(len(rows) // 10, 10)}
        settings["objective"] = {0: "l2", 2: "binary"}.get(classes, "multiclass")
        if self._task.loss == "absolute_error":
            settings["objective"] = "l1"
        if classes > 2:
            settings["num_class"] = classes
        X = self._X[rows][:, self._of(columns)]
        weights = None if self._weights is None else self._weights[rows]
        data = lightgbm.Dataset(X, self._y[rows], weight=weights, init_score=start, params=settings)
        booster = lightgbm.Booster(settings, data)
        for _ in range(ROUNDS // (2 if classes > 5 else 1)):
            booster.update()
        return booster

    @staticmethod
    def _scores(booster: Any, X: np.ndarray) -> np.ndarray:
        return booster.predict(X, raw_score=True, num_threads=1)

    @staticmethod
    def _probabilities(scores: np.ndarray) -> np.ndarray:
        return softmax(np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores)
