"""What the boosters share: early stopping, and a learning rate that fits the time."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import pandas as pd

from workbench import UserError
from workbench_plugins.learners._estimator import Estimator

MOST_ROUNDS = 4000
USUAL_DISTANCE = 20.0  # the learning rate times the rounds, at which boosting has typically done most of its work
HIGHEST_RATE = 0.25
TIMED_ROUNDS = 5


@dataclass(frozen=True)
class Session:
    """A booster in training."""

    step: Callable[[float], None]  # add a round at this learning rate
    validate: Callable[[], float]  # the loss on the validation rows
    export: Callable[[int], Any]  # the first rounds, in the library's own format, which outlives its pickles


class Booster(Estimator):
    """Users may set `monotone`, from a column's name to 1 or -1, and `parameters`, which go to the library."""

    def __init__(
        self,
        loss: str,
        learning_rate: float,
        settings: dict[str, Any],
        power: float = 1.0,
        monotone: dict[str, int] | None = None,
        parameters: dict[str, Any] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.settings = settings
        self.power = power
        self.monotone = monotone
        self.parameters = parameters
        self.random_state = random_state

    def fit(
        self,
        X: pd.DataFrame,
        y: np.ndarray,
        X_val: pd.DataFrame | None = None,
        y_val: np.ndarray | None = None,
        rounds: int | None = None,
        deadline: float = math.inf,
    ) -> Self:
        """Rounds are counted at `learning_rate`: one at twice that rate, to meet the deadline, counts as two."""
        y = self._fit_target(y)
        validation = None if X_val is None or y_val is None else (as_matrix(X_val), self._target(y_val))
        is_category = [isinstance(dtype, pd.CategoricalDtype) for dtype in X.dtypes]
        constraints = {"monotone_constraints": self._directions(X)} if self.monotone else {}
        settings = self.settings | constraints | (self.parameters or {})
        session = self._start(as_matrix(X), y, validation, is_category, settings)
        usual = rounds or USUAL_DISTANCE / self.learning_rate
        limit = MOST_ROUNDS if validation and not rounds else usual
        pace, steps, done, best = 1.0, 0, 0.0, (math.inf, 1, 1.0)
        while done < limit and (steps == 0 or time.monotonic() < deadline):
            if steps == 1:  # the first round also sets things up
                began = time.monotonic()
            if steps == 1 + TIMED_ROUNDS:
                affordable = TIMED_ROUNDS * (deadline - time.monotonic()) / (time.monotonic() - began)
                pace = max(1, min(usual / max(affordable, 1), HIGHEST_RATE / self.learning_rate))
            session.step(pace * self.learning_rate)
            steps, done = steps + 1, done + pace
            loss = session.validate() if validation else -steps
            if loss < best[0] - 2e-5 * abs(loss):
                best = loss, steps, done
            elif done - best[2] > 10 + 1 / self.learning_rate + 0.15 * best[2]:
                break
        self.model_, self.rounds_ = session.export(best[1]), round(best[2])
        self.__dict__.pop("_booster", None)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_booster"}

    def _directions(self, X: pd.DataFrame) -> tuple[int, ...]:
        if self.n_classes_ > 2:
            raise UserError("`monotone` needs two classes, or regression.")
        if not isinstance(self.monotone, dict) or any(way not in (-1, 0, 1) for way in self.monotone.values()):
            raise UserError("`monotone` takes a table from a column's name to 1 (rising) or -1 (falling).")
        numbers = list(X.select_dtypes("number"))
        for name in self.monotone:
            if name not in numbers:
                nearest = get_close_matches(name, numbers, n=1)
                hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
                raise UserError(f"`monotone` names {name!r}, which is not a numeric feature.{hint}")
        return tuple(int(self.monotone.get(name, 0)) for name in X)

    def _start(
        self,
        X: np.ndarray,
        y: np.ndarray,
        validation: tuple[np.ndarray, np.ndarray] | None,
        is_category: list[bool],
        settings: dict[str, Any],
    ) -> Session:
        raise NotImplementedError

    def _outputs(self, X: pd.DataFrame) -> np.ndarray:
        outputs = self._predict(as_matrix(X)).astype(float)
        return np.column_stack([1 - outputs, outputs]) if self.n_classes_ == 2 else outputs

    def _predict(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def as_matrix(table: pd.DataFrame) -> np.ndarray:
    """Categories as their codes. An array also keeps the user's column names from libraries that refuse some."""
    is_category = np.array([isinstance(dtype, pd.CategoricalDtype) for dtype in table.dtypes])
    matrix = np.empty(table.shape, np.float32)
    matrix[:, ~is_category] = table.loc[:, ~is_category].to_numpy(np.float32)
    for place in np.flatnonzero(is_category):
        codes = table.iloc[:, place].array.codes
        matrix[:, place] = np.where(codes < 0, np.nan, codes)
    return matrix
