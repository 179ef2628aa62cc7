"""Each kind of plugin, as something to fit on some rows and then apply to others. This runs in workers."""

import math
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
import pandas as pd

from workbench.api.errors import UserError
from workbench.api.records import Clusterer, ClusterTask, Combiner, Learner, Metric, View
from workbench.checks.samples import sample_predictions
from workbench.clustering.members import fit_clusterer
from workbench.clustering.points import as_points
from workbench.data.problem import Problem
from workbench.data.truth import Truth
from workbench.fitting.combiner import CombinerFitter
from workbench.fitting.learner import Fitter, Recipe, choose_view, fit_view
from workbench.fitting.proposal import preset_for, propose
from workbench.host.sources import PluginSource
from workbench.model.parts import FittedCombiner, FittedLearner, Part
from workbench.model.scoring import Rule, merit, score

NOISES = [0.5, 0.8, 1.2]


@dataclass(frozen=True)
class Subject:
    record: Any
    problem: Problem
    views: Mapping[str, View]
    plugins: list[PluginSource]  # those that a model would carry

    def fit(self, rows: np.ndarray, turn: int) -> bytes:
        raise NotImplementedError

    def apply(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _settings(self, turn: int) -> dict[str, Any]:
        record, task = self.record, self.problem.task

        def suggest(trial: optuna.Trial) -> None:
            if isinstance(record, Learner):
                choose_view(trial, record)
            record.build(trial, task)

        return propose(suggest, [], preset_for(record.presets, task, turn), turn).settings


class LearnerSubject(Subject):
    def fit(self, rows: np.ndarray, turn: int) -> bytes:
        settings = self._settings(turn)
        recipe = Recipe(self.record.name, settings, settings.get("view", self.record.views[0]), 0)
        fitter, inner = Fitter(self.problem, self.record, self.views, recipe), self.problem.splits_within(rows)[0]
        if fitter.stops_early:
            return fitter.fit(0, rows[inner.train], validation=rows[inner.test]).dumps()
        return fitter.fit(0, rows).dumps()

    def apply(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        return FittedLearner.loads(fitted).predict(self.problem.rows_of(rows))


class CombinerSubject(Subject):
    def fit(self, rows: np.ndarray, turn: int) -> bytes:
        fitter = CombinerFitter(self.problem, self.record, self.views[self.record.view], self._settings(turn), 0)
        return fitter.fit(sample_predictions(self.problem, NOISES), rows, math.inf).dumps()

    def apply(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        members = sample_predictions(self.problem, NOISES)[:, rows]
        return FittedCombiner.loads(fitted).predict(members, self.problem.rows_of(rows))


class ViewSubject(Subject):
    def fit(self, rows: np.ndarray, turn: int) -> bytes:
        self.problem.fitted_views.clear()
        return Part(None, fit_view(self.record, self.problem, rows)[0], 0).dumps()

    def apply(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        matrix = Part.loads(fitted).transformer.transform(self.problem.rows_of(rows))
        if np.ndim(matrix) != 2 or matrix.shape[0] != len(rows):
            raise UserError(f"It turns {len(rows)} rows into the shape {np.shape(matrix)}. Return one row for each.")
        dense = matrix.toarray() if hasattr(matrix, "toarray") else matrix
        return pd.DataFrame(dense).select_dtypes(["number", "bool"]).to_numpy(float)


class MetricSubject(Subject):
    def fit(self, rows: np.ndarray, turn: int) -> bytes:
        good, poor = sample_predictions(self.problem, [0.1, 3.0])[:, rows]
        merits = [merit(Truth(self.record, self.problem.y[rows]), one, Rule()) for one in (good, poor)]
        if not np.isfinite(merits).all():
            raise UserError("It gives NaN or infinity. Return a finite number.")
        if merits[0] <= merits[1]:
            raise UserError(
                "It does not prefer good predictions to poor ones. If a lower score is better, set "
                "greater_is_better=False, and else leave that True."
            )
        return b""

    def apply(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        """A score is not made row by row, so each row gets that of the whole sample."""
        whole = score(Truth(self.record, self.problem.y), sample_predictions(self.problem, [1.0])[0], Rule())
        return np.full((len(rows), 1), whole)


class ClustererSubject(Subject):
    def fit(self, rows: np.ndarray, turn: int) -> bytes:
        X = as_points(self.problem.table)
        task = ClusterTask(n_rows=len(X), n_columns=X.shape[1], n_clusters=None, seed=0)
        return pickle.dumps(fit_clusterer(self.record, task, X, turn)[1])

    def apply(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        return pickle.loads(fitted)[rows, None]


SUBJECTS = {
    Clusterer: ClustererSubject,
    Learner: LearnerSubject,
    Combiner: CombinerSubject,
    View: ViewSubject,
    Metric: MetricSubject,
}
