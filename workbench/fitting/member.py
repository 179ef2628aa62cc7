"""A member: one recipe fitted on every split; the order for one, and what came of that."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

import numpy as np

from workbench.api.records import Learner, Settings, View
from workbench.fitting.learner import Recipe
from workbench.fitting.proposal import History, Proposal
from workbench.model.calibration import Calibration

OUTSIDE = "none"  # the view of a member that was made elsewhere


@dataclass(frozen=True)
class Member:
    name: str
    recipe: Recipe
    predictions: np.ndarray = field(repr=False)  # calibrated, for the problem's scored rows
    calibration: Calibration
    loss: float
    score: float
    fit_seconds: float = 0.0
    size: int = 0
    rounds: int | None = None
    findings: list[dict[str, Any]] = field(default_factory=list)  # a table of the estimator's own, if it has one
    fold_scores: list[float] = field(default_factory=list)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)  # one fit's losses, by round

    @property
    def is_outside(self) -> bool:
        return self.recipe.view == OUTSIDE

    @classmethod
    def from_details(cls, saved: dict[str, Any], predictions: np.ndarray) -> Self:
        return cls(
            saved["name"],
            Recipe(**{one.name: saved[one.name] for one in fields(Recipe) if one.name in saved}),
            predictions,
            Calibration(**saved["calibration"]),
            saved["loss"],
            np.nan if saved["validation_score"] is None else saved["validation_score"],
            saved["fit_seconds"],
            saved["bytes"],
            saved["rounds"],
            saved.get("findings", []),
            saved.get("fold_scores", []),
            saved.get("curves", {}),
        )

    def details(self) -> dict[str, Any]:
        return {
            "name": self.name,
            **asdict(self.recipe),
            "calibration": asdict(self.calibration),
            "loss": self.loss,
            "validation_score": self.score,
            "fit_seconds": self.fit_seconds,
            "bytes": self.size,
            "rounds": self.rounds,
            "findings": self.findings,
            "fold_scores": self.fold_scores,
            "curves": self.curves,
        }


@dataclass(frozen=True)
class Order:
    """A request for one more member."""

    name: str
    learner: Learner
    views: Mapping[str, View]
    turn: int  # how many orders this learner has had before
    seed: int
    history: History
    seconds: float  # the time to aim for
    cap: float  # the time at which the job is killed
    rival: np.ndarray | None  # the ensemble's predictions, if a candidate that cannot help may be dropped
    fixed: Settings = field(default_factory=dict)
    columns: list[str] | None = None
    rows: int | None = None


@dataclass(frozen=True)
class Outcome:
    name: str
    learner: str
    status: str  # "finished", "dropped" (it could not help), "late" (no time for it), "failed" or "lost" (its worker)
    seconds: float
    proposal: Proposal | None = None
    member: Member | None = None
    reason: str = ""
