"""What plugins offer, and what they are told about the problem. Users' pickles name this module."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

KINDS = ("binary", "multiclass", "regression")
CLUSTERING = "clustering"
NEEDS = ("labels", "probabilities", "values")
MONOTONE = "monotone"
CONSTRAINTS = (MONOTONE,)
NAME = re.compile(r"\w[\w.-]{0,79}")

Settings = Mapping[str, Any]
Presets = Sequence[Settings] | Callable[["Task"], Sequence[Settings]]


@dataclass(frozen=True)
class Metric:
    """A score: `score(y, predictions)`, called as scikit-learn's metrics are.

    `needs` says what the predictions are: "labels" (classes 0..k-1), "probabilities" (of the positive
    class when there are two, else one column a class) or "values". In regression, members are fitted
    for `loss`, on `log(1 + y)` if `log_target` is set. An `ordinal` metric of labels takes the classes
    to be ranks, and its rule is a set of cut-points on the expected rank.
    """

    name: str
    score: Callable[..., float]
    _: KW_ONLY
    greater_is_better: bool = True
    needs: str = "labels"
    tasks: Collection[str] = KINDS
    loss: str = "squared_error"
    log_target: bool = False
    ordinal: bool = False

    def __post_init__(self) -> None:
        from workbench.api.losses import LOSSES, PINBALL  # here, so that the command starts without numpy

        of_values = [name for name, loss in LOSSES.items() if loss.estimates != "probabilities"]
        _check_choice(self.name, "needs", [self.needs], NEEDS)
        _check_choice(self.name, "loss", [] if str(self.loss).startswith(PINBALL) else [self.loss], of_values)
        _check_record(self, self.score)


@dataclass(frozen=True, kw_only=True)
class Task:
    """The problem at hand. `n_classes` is 0 in regression.

    `monotone` maps a column to 1 if the prediction must never fall as it rises, or to -1 if it must never rise.
    """

    kind: str
    n_rows: int
    n_columns: int
    n_classes: int
    metric: Metric
    seed: int
    skew: float = 0.0  # of the values that members are fitted on, if none is negative
    quantiles: tuple[float, ...] = ()  # the levels to predict, in rising order
    monotone: Mapping[str, int] = field(default_factory=dict, hash=False)
    stand_in: str | None = None  # the loss to fit on, if it is not the metric's own

    @property
    def is_classification(self) -> bool:
        return self.kind != "regression"

    @property
    def n_outputs(self) -> int:
        """The width of a prediction: one probability a class, one value a quantile, or one value."""
        return self.n_classes or len(self.quantiles) or 1

    @property
    def loss(self) -> str:
        """The smooth loss to fit on, such as "log_loss" or "squared_error"."""
        return "log_loss" if self.is_classification else self.stand_in or self.metric.loss

    @property
    def quantile_loss(self) -> str:
        """The loss for a learner that predicts all the `quantiles` itself."""
        return self.metric.loss


@dataclass(frozen=True)
class Learner:
    """A way to build members: `build(trial, task)` returns a scikit-learn estimator.

    `view` names the view that feeds it, or several for the search to choose from. `presets` are
    settings to try first. `cost` is its fitting time beside LightGBM's. A `late` one waits until
    the others have had their turns. `keeps` names the constraints that its estimator holds to: "monotone".
    `students` are settings with which it can learn from an ensemble, for `workbench distill`.
    One that `needs_text` takes part only if the table has free text, or if it is named.
    It `stores_rows` if, under any settings, its fitted estimator holds training rows, as nearest neighbours do.
    """

    name: str
    build: Callable[[Any, Task], Any]
    _: KW_ONLY
    tasks: Collection[str] = KINDS
    view: str | Sequence[str] = "dense"
    presets: Presets = ()
    cost: float = 1.0
    late: bool = False
    keeps: Collection[str] = ()
    students: Presets = ()
    needs_text: bool = False
    stores_rows: bool = False

    def __post_init__(self) -> None:
        _check_record(self, self.build)
        if not self.cost > 0:
            raise ValueError(f"{self.name}: cost must be above 0, not {self.cost!r}")

    @property
    def views(self) -> tuple[str, ...]:
        return (self.view,) if isinstance(self.view, str) else tuple(self.view)


@dataclass(frozen=True)
class Combiner:
    """A way to join members: `build(trial, task)` returns an object with `fit` and `predict`.

    Those take predictions shaped (members, rows, outputs), and `predict` returns (rows, outputs).
    If they name an argument `X`, it holds the features as `view` makes them. With `returns_scores`,
    the outputs need only rise with a class's probability, and the host calibrates them. With
    `column_subsets`, it gets only members that each saw their own subset of the columns.
    """

    name: str
    build: Callable[[Any, Task], Any]
    _: KW_ONLY
    tasks: Collection[str] = KINDS
    view: str = "dense"
    presets: Presets = ()
    late: bool = False
    returns_scores: bool = False
    column_subsets: bool = False
    keeps: Collection[str] = ()

    def __post_init__(self) -> None:
        _check_record(self, self.build)


@dataclass(frozen=True)
class View:
    """A way to feed learners: `build(task)` returns a transformer from the typed table to a matrix."""

    name: str
    build: Callable[[Task], Any]
    _: KW_ONLY
    tasks: Collection[str] = KINDS
    keeps: Collection[str] = ()

    def __post_init__(self) -> None:
        _check_record(self, self.build)


@dataclass(frozen=True, kw_only=True)
class ClusterTask:
    """A table with no target. `n_clusters` is how many the user asked for, if any."""

    n_rows: int
    n_columns: int
    n_clusters: int | None
    seed: int
    kind: str = CLUSTERING


@dataclass(frozen=True)
class Clusterer:
    """A way to group rows: `build(trial, task)` returns an object with `fit_predict`, in which -1 means noise."""

    name: str
    build: Callable[[Any, ClusterTask], Any]

    def __post_init__(self) -> None:
        _check_name(self.name, self.build)


Record = Learner | Combiner | View | Metric | Clusterer


def _check_name(name: str, function: object) -> None:
    # Names become file names, and items in comma-separated flags.
    if not isinstance(name, str) or not NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot be a name: use letters, digits, '_', '.' and '-'")
    if not callable(function):
        raise TypeError(f"{name}: the second argument must be a function, not {function!r}")


def _check_record(record: Learner | Combiner | View | Metric, function: object) -> None:
    _check_name(record.name, function)
    for option, allowed in {"tasks": KINDS, "keeps": CONSTRAINTS}.items():
        if (given := getattr(record, option, None)) is not None:
            _check_choice(record.name, option, given := [given] if isinstance(given, str) else given, allowed)
            object.__setattr__(record, option, frozenset(given))


def _check_choice(name: str, option: str, given: Collection[str], allowed: Sequence[str]) -> None:
    for value in given:
        if value not in allowed:
            raise ValueError(f"{name}: {option} takes {', '.join(allowed)}, not {value!r}")
