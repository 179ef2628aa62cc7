"""What the boosters share: early stopping, and a learning rate that fits the time."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from workbench import Columns, UserError
from workbench_plugins.learners._estimator import Caching, Curves, Estimator, Settings
from workbench_plugins.learners._network import softmax
from workbench_plugins.learners._precision import as_matrix, table_origins

MOST_ROUNDS = 4000
STUDENT_ROUNDS = 600  # a teacher's answers have no noise to stop for, so this is as many as stay quick to predict
LEAST_SHARE = 0.05
MOST_DROPOUT_ROUNDS = 200  # each takes longer than the last
METRICS = ("metric", "eval_metric")  # what the libraries call the score that stops them
USUAL_DISTANCE = 20.0  # the learning rate times the rounds, at which boosting has typically done most of its work
HIGHEST_RATE = 0.25
TIMED_ROUNDS = 5
# One fold that has hardly begun spoils its whole member, so it may take these steps late, if they are quick.
FEWEST_STEPS = USUAL_DISTANCE / HIGHEST_RATE
GRACE_SECONDS = 0.3
CURVE_SPACING = 1.4  # the training loss costs a pass over the rows, so it is taken ever more rarely


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None


class _Progress(NamedTuple):
    loss: float
    steps: int
    rounds: float


@dataclass(frozen=True)
class Training:
    """A booster in training."""

    step: Callable[[float], None]  # add a round at this learning rate
    validate: Callable[[], float]  # the loss on the validation rows
    training_loss: Callable[[], float]
    export: Callable[[int], Any]  # the first rounds, in the library's own format, which outlives its pickles
    can_stop: bool = True  # not if later rounds rescale the earlier ones, as dropout does


@dataclass(frozen=True)
class Criteria:
    """A library's names for its objectives and metrics."""

    binary: Collection[str]  # objectives that give probabilities
    multiclass: Collection[str]
    of_residuals: Collection[str]  # objectives and metrics that work as well on a standardised target
    of_values: Collection[str]  # objectives that need the target as it is
    of_quantiles: Collection[str]  # objectives that set each leaf anew, whatever the constraints


class SavedTrees(Caching):
    """`model_` is in the library's own format. Subclasses cache its parsed form."""

    takes_columns = True

    def _keep(self, model: Any) -> None:
        self.model_ = model
        self._forget()


@dataclass(eq=False, repr=False)
class Booster(SavedTrees, Estimator):
    """Users may set `parameters`, which go to the library. Constraints among those may name columns."""

    criteria: ClassVar[Criteria]
    reports_root = False  # of the squared error
    has_log_link = True
    origins_ = None

    loss: str
    learning_rate: float
    settings: Settings
    power: float = 1.0
    parameters: Settings | None = None
    random_state: int | None = None

    def fit(
        self,
        X: pd.DataFrame,
        y: np.ndarray,
        X_val: pd.DataFrame | None = None,
        y_val: np.ndarray | None = None,
        rounds: int | None = None,
        deadline: float = math.inf,
        sample_weight: np.ndarray | None = None,
        sample_weight_val: np.ndarray | None = None,
        directions: np.ndarray | None = None,
        teacher: np.ndarray | None = None,
    ) -> Self:
        """Rounds are counted at `learning_rate`: one at twice that rate, to meet the deadline, counts as two."""
        if not isinstance(self.parameters or {}, dict):
            raise UserError("`parameters` takes a table from the library's parameter names to their values.")
        own = self._own_parameters()
        standardised = self._fit_target(y, sample_weight, teacher)
        self.origins_ = table_origins(X)
        if self._needs_raw_target(own):
            self.power = 1.0
            self.centre_ = 0.0
            self.spread_ = 1.0
            standardised = y
        validation = None
        if X_val is not None and y_val is not None:
            validation = Rows(as_matrix(X_val, self.origins_), self._target(y_val), sample_weight_val)
        is_category = [isinstance(dtype, pd.CategoricalDtype) for dtype in X.dtypes]
        own |= _constraints_by_place(own, X, directions)
        self._check_objective(own)
        with _blaming(self.parameters):
            training = Rows(as_matrix(X, self.origins_), standardised, sample_weight)
            if teacher is not None:
                rounds = STUDENT_ROUNDS // max(self.n_classes_ // 2, 1)
                training = _with_soft_labels(training, teacher) if self.n_classes_ else training
            session = self._start(training, validation, is_category, own)
            if not session.can_stop:
                validation = None
                rounds = rounds or min(round(USUAL_DISTANCE / self.learning_rate), MOST_DROPOUT_ROUNDS)
            self._train(session, validation is not None, rounds, deadline)
            if self.parameters:  # some give a model that cannot predict, or not in the usual shape
                self._outputs(X.iloc[:2]).reshape(len(X.iloc[:2]), self.n_classes_ or len(self._levels) or 1)
        if own.keys() & {"objective", *METRICS} or self._is_logged:  # they would not be in the search's loss
            self.curves_ = {}
        return self

    def _own_parameters(self) -> Settings:
        """The user's, under the names that the search's own settings have."""
        raise NotImplementedError

    def _needs_raw_target(self, own: Settings) -> bool:
        named = {name for key in ("objective", *METRICS) if key in own for name in names_in(own[key])}
        return not self.n_classes_ and ("base_score" in own or not named <= {*self.criteria.of_residuals})

    def _check_objective(self, own: Settings) -> None:
        known = self.criteria
        suitable = {0: [*known.of_residuals, *known.of_values], 2: known.binary}.get(self.n_classes_, known.multiclass)
        objective = own.get("objective")
        if objective is not None and objective not in suitable:
            raise UserError(
                f"The objective {objective!r} in `parameters` does not suit this task.{_hint(str(objective), suitable)}"
            )
        if objective is not None and self._levels:
            raise UserError("With an objective in `parameters`, also set `direct = false`: quantiles have their own.")
        if objective in known.of_quantiles and "monotone_constraints" in own:
            raise UserError(
                f"The objective {objective!r} cannot keep monotone constraints. Leave it out, and use --metric mae."
            )

    def _train(self, session: Training, validates: bool, rounds: int | None, deadline: float) -> None:
        curves: Curves = {"training": [], "validation": []}
        usual = rounds or USUAL_DISTANCE / self.learning_rate
        limit = MOST_ROUNDS if validates and not rounds else usual
        pace = 1.0  # the rounds that one step counts for
        steps = 0
        done = 0.0
        best = _Progress(math.inf, 1, 1.0)
        grace = max(deadline, time.monotonic() + GRACE_SECONDS)
        while done < limit and (steps == 0 or time.monotonic() < (grace if steps < FEWEST_STEPS else deadline)):
            if steps == 1:  # the first round also sets things up
                began = time.perf_counter()  # on Windows, the deadline's clock ticks only every 16 ms
            if steps == 1 + TIMED_ROUNDS:
                affordable = TIMED_ROUNDS * (deadline - time.monotonic()) / (time.perf_counter() - began)
                pace = max(1, min(usual / max(affordable, 1), HIGHEST_RATE / self.learning_rate))
            session.step(pace * self.learning_rate)
            steps += 1
            done += pace
            loss = session.validate() if validates else -steps
            if validates:
                curves["validation"].append((round(done), loss))
            if steps == 1 or done >= CURVE_SPACING * curves["training"][-1][0]:
                curves["training"].append((round(done), session.training_loss()))
            if loss < best.loss - 2e-5 * abs(loss):
                best = _Progress(loss, steps, done)
            elif done - best.rounds > 10 + 1 / self.learning_rate + 0.15 * best.rounds:
                break
        if curves["training"][-1][0] < round(done):
            curves["training"].append((round(done), session.training_loss()))
        self.rounds_ = round(best.rounds)
        self._keep(session.export(best.steps))
        self._keep_curves(curves, self.reports_root)

    def _start(self, training: Rows, validation: Rows | None, is_category: list[bool], own: Settings) -> Training:
        raise NotImplementedError

    def _outputs(self, X: pd.DataFrame | Columns) -> np.ndarray:
        outputs = self._predict(as_matrix(X, self.origins_)).astype(float)
        return np.column_stack([1 - outputs, outputs]) if self.n_classes_ == 2 else outputs

    def _predict(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def _with_soft_labels(rows: Rows, chances: np.ndarray) -> Rows:
    """Return the rows with these chances as their labels.

    Of more than two classes, a row stands once for each, weighted by its chance. Unlikely ones take part by lot.
    """
    if chances.shape[1] == 2:
        return rows._replace(y=chances[:, 1])
    kept, classes = np.nonzero(np.random.default_rng(0).random(chances.shape) * LEAST_SHARE < chances)
    weights = np.maximum(chances[kept, classes], LEAST_SHARE) * (1 if rows.weights is None else rows.weights[kept])
    return Rows(rows.X[kept], classes, weights)


def through_link(scores: np.ndarray, link: str) -> np.ndarray:
    """Probabilities or values from sums of leaves, shaped (rows, outputs)."""
    if link == "softmax":
        return softmax(scores)
    if link == "logistic":
        return 1 / (1 + np.exp(-np.maximum(scores, -700)))
    return np.exp(scores) if link == "log" else scores


def check_parameter(name: str, library: str, known: Collection[str], managed: Collection[str]) -> None:
    """The libraries pass over a name that they do not know, and the training loop overrides those that it manages."""
    if name in managed:
        raise UserError(
            f"`parameters` cannot set {name!r}: the search decides how long and how fast to train. "
            "To fix the rate, put `learning_rate` beside `parameters`."
        )
    if name not in known:
        raise UserError(f"`parameters` names {name!r}, which {library} does not have.{_hint(name, known)}")


def names_in(value: object) -> list[str]:
    return [
        name.strip() for one in (value if isinstance(value, list | tuple) else [value]) for name in str(one).split(",")
    ]


def _constraints_by_place(own: Settings, X: pd.DataFrame, directions: np.ndarray | None) -> Settings:
    """The libraries get a matrix without names. The task's directions win over those in `parameters`."""
    constraints: Settings = {}
    ways = np.zeros(X.shape[1], int)
    by_name = own.get("monotone_constraints")
    if isinstance(by_name, dict):
        ways[[_index_of(column, X, "monotone_constraints") for column in by_name]] = list(by_name.values())
        constraints["monotone_constraints"] = tuple(ways.tolist())
    if directions is not None and directions.any():
        constraints["monotone_constraints"] = tuple(np.where(directions, directions, ways).tolist())
    groups = own.get("interaction_constraints")
    if isinstance(groups, list | tuple):
        places = [[_index_of(column, X, "interaction_constraints") for column in group] for group in groups]
        constraints["interaction_constraints"] = places
    return constraints


def _index_of(column: str | int, X: pd.DataFrame, parameter: str) -> int:
    if column not in X and column not in range(X.shape[1]):
        raise UserError(f"`{parameter}` names {column!r}, which is no feature.{_hint(str(column), list(X))}")
    return list(X).index(column) if column in X else int(column)


@contextmanager
def _blaming(parameters: Settings | None) -> Iterator[None]:
    """Blame a failure on the user's parameters, so that it stops the search before it starts."""
    try:
        yield
    except Exception as error:
        if not parameters or isinstance(error, UserError | MemoryError):
            raise
        raise UserError(
            f"With these `parameters`, the library fails: {str(error).partition('Stack trace')[0]}"
        ) from error


def _hint(name: str, known: Collection[str]) -> str:
    nearest = get_close_matches(name, known, n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
