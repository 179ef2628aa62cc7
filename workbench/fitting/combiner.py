"""Fitting one combiner on some of the scored rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from workbench.api.arguments import names, wanted
from workbench.api.errors import UserError
from workbench.api.losses import pinball_name
from workbench.api.records import Combiner, Task, View
from workbench.data.posing.problem import Problem
from workbench.fitting.learner import NO_WEIGHTS, constraints_for, fit_view, offers_for, seeded
from workbench.fitting.proposal import build_with
from workbench.model.fitted import FittedCombiner, Table


@dataclass(frozen=True)
class CombinerFitter:
    """A combiner with fixed settings. `members` holds predictions for all of the scored rows."""

    problem: Problem
    combiner: Combiner
    view: View
    settings: dict[str, Any]
    seed: int

    def fit(self, members: np.ndarray, indices: np.ndarray, deadline: float) -> FittedCombiner:
        """Each quantile gets a combiner of its own, so that no combiner has to know of them."""
        task = self.problem.task
        rows = self.problem.scored[indices]
        members = members[:, indices]
        if task.quantiles:
            tasks = [replace(task, quantiles=(level,), stand_in=pinball_name([level])) for level in task.quantiles]
            fits = [self._fit(one, members[..., [index]], rows, deadline) for index, one in enumerate(tasks)]
            return FittedCombiner([estimator for estimator, _ in fits], fits[0][1], task.n_outputs)
        fitted = FittedCombiner(*self._fit(task, members, rows, deadline), task.n_outputs)
        if self.combiner.returns_scores and task.is_classification:
            fitted.score_scale = float(fitted.scores(members, Table(self.problem.rows_of(rows))).std()) or 1.0
        return fitted

    def predict(self, fitted: FittedCombiner, members: np.ndarray, indices: np.ndarray) -> np.ndarray:
        table = pd.DataFrame() if fitted.transformer is None else self.problem.rows_of(self.problem.scored[indices])
        return fitted.predict(members[:, indices], Table(table))

    def _fit(self, task: Task, members: np.ndarray, rows: np.ndarray, deadline: float) -> tuple[Any, Any]:
        """The combiner's object, and its view's if it reads the features."""
        problem = self.problem
        built = seeded(build_with(self.combiner.build, self.settings, task), self.seed)
        if problem.weights is not None and not names(built.fit, "sample_weight"):
            raise UserError(NO_WEIGHTS)
        reads_features = names(built.fit, "X") or names(built.predict, "X")
        transformer, X = fit_view(self.view, problem, rows) if reads_features else (None, None)
        seeded(built, self.seed)  # again, as fitting a view moves the global generators
        offers = offers_for(built.fit, problem, rows) | constraints_for(transformer, X, task)
        built.fit(members.astype(float), problem.y[rows], **wanted(built.fit, X=X, deadline=deadline, **offers))
        return built, transformer
