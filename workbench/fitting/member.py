"""A member: one recipe fitted on every split; the job that makes one, and what came of that."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

import numpy as np

from workbench.api.aliases import Json
from workbench.api.records import Learner, Settings, View
from workbench.data.posing.decision import Decision
from workbench.data.posing.rules import load_decision
from workbench.fitting.learner import Recipe
from workbench.fitting.proposal import History, Proposal
from workbench.model.calibration import Calibration
from workbench.model.graph import MemberNode
from workbench.model.readout import Readout

OUTSIDE = "none"  # the view of a member that was made elsewhere
STORED_AS = {"loss": "loss", "score": "validation_score", "fit_seconds": "fit_seconds", "size": "bytes"}
STORED_AS |= {name: name for name in ("rounds", "findings", "fold_scores", "curves", "row_seconds")}
STORED_AS |= {name: name for name in ("training_seconds", "offered_seconds")}


@dataclass(frozen=True)
class RowTiming:
    """The milliseconds that one fold model takes for a row on its own."""

    estimator_ms: float
    view_ms: float = 0.0
    view_key: str | None = None  # equal for members that share their view's work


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
    findings: list[Json] = field(default_factory=list)  # a table of the estimator's own, if it has one
    fold_scores: list[float] = field(default_factory=list)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)  # one fit's losses, by round
    rule: Decision | None = None  # the one that it scores and decides by, if not the head's plain one
    row_seconds: float = 0.0  # for one fold model to predict one row among many
    timing: RowTiming | None = None  # only a search with a clock measures it
    readout: Readout | None = None  # if its fold models were fitted for several targets at once
    training_seconds: float | None = None  # the part of `fit_seconds` that went into fitting its fold models
    offered_seconds: float | None = None  # what their deadlines allowed them in all, if they had any

    @property
    def is_outside(self) -> bool:
        return self.recipe.view == OUTSIDE

    @property
    def borrows(self) -> bool:
        """Whether it reads a joint fit's predictions for the other targets too."""
        return bool(self.readout and self.readout.borrows)

    @classmethod
    def from_details(cls, saved: Json, predictions: np.ndarray) -> Self:
        """What an earlier release did not store gets its default."""
        recipe = Recipe(**{one.name: saved[one.name] for one in fields(Recipe) if one.name in saved})
        values = {name: saved[key] for name, key in STORED_AS.items() if saved.get(key) is not None}
        unscored: dict[str, Any] = {"loss": math.nan, "score": math.nan}  # JSON has no NaN
        values["rule"] = load_decision(saved["rule"])
        values["timing"] = saved.get("timing") and RowTiming(**saved["timing"])
        values["readout"] = saved.get("readout") and Readout(**saved["readout"])
        return cls(saved["name"], recipe, predictions, Calibration(**saved["calibration"]), **unscored | values)

    def node(self, fold_models: list[bytes], weight: float = 1.0) -> MemberNode:
        """The member as a part of a model."""
        return MemberNode(self.name, self.recipe.learner, self.calibration, fold_models, weight, self.readout)

    def details(self) -> Json:
        own = {key: getattr(self, name) for name, key in STORED_AS.items()} | {"rule": self.rule and self.rule.saved()}
        own["timing"] = self.timing and asdict(self.timing)
        own |= {"readout": asdict(self.readout)} if self.readout else {}
        return {"name": self.name, **vars(self.recipe), "calibration": asdict(self.calibration), **own}


@dataclass(frozen=True)
class MemberJob:
    name: str
    learner: Learner
    views: Mapping[str, View]
    seed: int
    turn: int = 0  # how many jobs this learner has had before
    history: History = ()
    seconds: float = math.inf  # the time to aim for
    cap: float = math.inf  # the time at which the job is killed
    ensemble: np.ndarray | None = None  # its predictions, if a candidate that cannot help it may be dropped
    fixed: Settings = field(default_factory=dict)
    columns: list[str] | None = None
    rows: int | None = None
    loss: str | None = None  # to fit for, if not the problem's
    is_repeat: bool = False  # of a saved recipe, whose settings are the fixed ones

    @classmethod
    def repeating(cls, member: Member, learner: Learner, views: Mapping[str, View], cap: float) -> Self:
        """The job that fits a member's recipe again."""
        recipe = member.recipe
        return cls(
            member.name,
            learner,
            views,
            recipe.seed,
            cap=cap,
            fixed=recipe.settings,
            columns=recipe.columns,
            rows=recipe.rows,
            loss=recipe.fitted_for,
            is_repeat=True,
        )


@dataclass(frozen=True)
class Outcome:
    name: str
    learner: str
    status: str  # "finished", "dropped" (it could not help), "late" (no time for it), "failed" or "lost" (its worker)
    seconds: float
    proposal: Proposal | None = None
    member: Member | None = None
    reason: str = ""
    traceback: str = ""  # of a failure
    presets: int = 0  # how many its learner has, which only a worker can ask
