"""A model's fold models as a committee, and how much they disagree on a row. Seung, Opper and Sompolinsky 1992."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import entr

from workbench.api.errors import UserError, unknown_name
from workbench.model.fitted import Table
from workbench.model.model import Model

TIE_BREAK = 1e-6  # votes take few values, so KL divergence orders the rows that share one
ROWS_AT_ONCE = 5000


@dataclass(frozen=True)
class Committee:
    model: Model
    measure: str

    @classmethod
    def of(cls, model: Model, measure: str | None = None) -> Self:
        measures = model.target.disagreements
        if measure not in (None, *measures):
            raise unknown_name("measure", str(measure), measures, f"a {model.target.kind} task")
        committee = cls(model, measure or measures[0])
        if sum(len(member.fold_models) for member in model.graph.members) < 2 or committee._is_of_one_mind():
            raise UserError(
                "A committee needs at least two fitted models to disagree, and this has fewer. Give the folder of "
                "a run with --folds 5, which fits each member five times. For a student, query its teacher."
            )
        return committee

    def _is_of_one_mind(self) -> bool:
        """Fits of one learner on the same rows may be copies. Values are picked by coverage, which needs no dispute."""
        model = self.model
        if not model.target.classes or not model.reference or len(model.graph.members) > 1:
            return False
        _, outputs = zip(*model.graph.fold_outputs(Table(model.reference.background(model.schema))), strict=True)
        return bool(np.ptp(outputs, axis=0).max() < 1e-9)

    def judge(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """For each row of a typed table, the voters' mean outputs and their disagreement."""
        starts = range(0, len(table), ROWS_AT_ONCE)
        parts = [self._judge(table[start : start + ROWS_AT_ONCE].reset_index(drop=True)) for start in starts]
        means, disagreements = zip(*parts, strict=True)
        return np.concatenate(means), np.concatenate(disagreements)

    def _judge(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """A member's weight in the model is shared among its fold models."""
        members, outputs = zip(*self.model.graph.fold_outputs(Table(table)), strict=True)
        calibrated = np.stack([member.calibration.apply(one) for member, one in zip(members, outputs, strict=True)])
        weights = np.array([member.weight / len(member.fold_models) for member in members])
        weights /= weights.sum()
        return np.tensordot(weights, calibrated, 1), disagreement(calibrated, weights, self.measure)


def disagreement(outputs: np.ndarray, weights: np.ndarray, measure: str) -> np.ndarray:
    """Each row's disagreement, from predictions shaped (voters, rows, outputs) and weights that sum to one."""
    mean = np.tensordot(weights, outputs, 1)
    if measure == "variance":
        return weights @ ((outputs - mean) ** 2).mean(axis=2)
    divergence = np.maximum(entr(mean).sum(axis=1) - weights @ entr(outputs).sum(axis=2), 0)  # each from the mean
    if measure == "kl":
        return divergence
    votes = np.tensordot(weights, outputs.argmax(axis=2)[:, :, None] == np.arange(outputs.shape[2]), 1)
    return entr(np.minimum(votes, 1)).sum(axis=1) + TIE_BREAK * divergence
