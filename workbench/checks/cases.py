"""Each kind of plugin, as something to fit on some rows and then apply to others. This runs in workers."""

import math
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from workbench.api.errors import UserError
from workbench.api.records import ClusterTask, View
from workbench.checks.held_rows import holds_rows
from workbench.checks.samples import sample_predictions
from workbench.clustering.members import fit_clusterer
from workbench.clustering.points import as_points
from workbench.data.posing.problem import Problem
from workbench.data.posing.truth import Truth
from workbench.fitting.combiner import CombinerFitter
from workbench.fitting.learner import Fitter, Recipe, fit_view
from workbench.fitting.proposal import propose_for, view_of
from workbench.host.sources import PluginSource
from workbench.model.fitted import Fitted, FittedCombiner, FittedLearner, Table
from workbench.model.scoring import Rule, score, signed_score

NOISES = [0.5, 0.8, 1.2]
CASES: dict[str, type["Case"]] = {}


@dataclass(frozen=True)
class Case:
    record: Any
    problem: Problem
    views: Mapping[str, View]
    plugins: list[PluginSource]  # those that a model would carry
    saved_as: ClassVar[type[Fitted] | None] = None  # if it becomes a part of a model

    def __init_subclass__(cls, kind: str) -> None:
        CASES[kind] = cls

    def fit(self, rows: np.ndarray, turn: int) -> bytes:
        raise NotImplementedError

    def apply(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def hides_rows(self, fitted: bytes, rows: np.ndarray, turn: int) -> bool:
        """Whether what `fit` gave for these holds training rows, and does not say so."""
        return False

    def has_converter(self, fitted: bytes) -> bool:
        if not self.saved_as:
            return False
        part = self.saved_as.loads(fitted)
        own = part.transformer if part.estimator is None else getattr(part, "estimators", [part.estimator])[0]
        return hasattr(own, "to_onnx")

    def exported(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        """What `apply` should give, from ONNX."""
        from workbench.portable.alone import exported_outputs

        assert self.saved_as
        members = sample_predictions(self.problem, NOISES)[:, rows]
        return exported_outputs(self.saved_as.loads(fitted), self.problem.rows_of(rows), members)

    def _settings(self, turn: int) -> dict[str, Any]:
        return propose_for(self.record, self.problem.task, turn, turn).settings


class LearnerCase(Case, kind="learner"):
    saved_as = FittedLearner

    def fit(self, rows: np.ndarray, turn: int) -> bytes:
        fitter, train, validation = self._plan(rows, turn)
        return fitter.fit(0, train, validation=validation).dumps()

    def hides_rows(self, fitted: bytes, rows: np.ndarray, turn: int) -> bool:
        estimator = FittedLearner.loads(fitted).estimator
        if getattr(estimator, "stores_rows", True) and self.record.stores_rows:
            return False
        fitter, train, _ = self._plan(rows, turn)
        _, X = fit_view(self.views[fitter.recipe.view], self.problem, train)
        return holds_rows(estimator, X)

    def _plan(self, rows: np.ndarray, turn: int) -> tuple[Fitter, np.ndarray, np.ndarray | None]:
        """The fitter, the rows to train on, and any to stop early on."""
        settings = self._settings(turn)
        recipe = Recipe(self.record.name, settings, view_of(self.record, settings), 0)
        fitter, inner = Fitter(self.problem, self.record, self.views, recipe), self.problem.splits_within(rows)[0]
        if fitter.stops_early:
            return fitter, rows[inner.train], rows[inner.test]
        return fitter, rows, None

    def apply(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        return FittedLearner.loads(fitted).predict(self.problem.rows_of(rows))


class CombinerCase(Case, kind="combiner"):
    saved_as = FittedCombiner

    def fit(self, rows: np.ndarray, turn: int) -> bytes:
        fitter = CombinerFitter(self.problem, self.record, self.views[self.record.view], self._settings(turn), 0)
        return fitter.fit(sample_predictions(self.problem, NOISES), rows, math.inf).dumps()

    def apply(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        members = sample_predictions(self.problem, NOISES)[:, rows]
        return FittedCombiner.loads(fitted).predict(members, Table(self.problem.rows_of(rows)))


class ViewCase(Case, kind="view"):
    saved_as = Fitted

    def fit(self, rows: np.ndarray, turn: int) -> bytes:
        self.problem.fitted_views.clear()
        return Fitted(None, fit_view(self.record, self.problem, rows)[0], 0).dumps()

    def apply(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        matrix = Fitted.loads(fitted).transformer.transform(self.problem.rows_of(rows))
        if np.ndim(matrix) != 2 or matrix.shape[0] != len(rows):
            raise UserError(f"It turns {len(rows)} rows into the shape {np.shape(matrix)}. Return one row for each.")
        dense = matrix.toarray() if hasattr(matrix, "toarray") else matrix
        return pd.DataFrame(dense).select_dtypes(["number", "bool"]).to_numpy(float)


class MetricCase(Case, kind="metric"):
    def fit(self, rows: np.ndarray, turn: int) -> bytes:
        good, poor = sample_predictions(self.problem, [0.1, 3.0])[:, rows]
        signed_scores = [signed_score(Truth(self.record, self.problem.y[rows]), one, Rule()) for one in (good, poor)]
        if not np.isfinite(signed_scores).all():
            raise UserError("It gives NaN or infinity. Return a finite number.")
        if signed_scores[0] <= signed_scores[1]:
            raise UserError(
                "It does not prefer good predictions to poor ones. If a lower score is better, set "
                "greater_is_better=False, and else leave that True."
            )
        return b""

    def apply(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        """A score is not made row by row, so each row gets that of the whole sample."""
        whole = score(Truth(self.record, self.problem.y), sample_predictions(self.problem, [1.0])[0], Rule())
        return np.full((len(rows), 1), whole)


class ClustererCase(Case, kind="clusterer"):
    def fit(self, rows: np.ndarray, turn: int) -> bytes:
        X = as_points(self.problem.table)
        task = ClusterTask(n_rows=len(X), n_columns=X.shape[1], n_clusters=None, seed=0)
        return pickle.dumps(fit_clusterer(self.record, task, X, turn)[0])

    def apply(self, fitted: bytes, rows: np.ndarray) -> np.ndarray:
        return pickle.loads(fitted)[rows, None]
