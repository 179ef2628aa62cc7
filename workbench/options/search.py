"""The options of a search, of which the other commands take some. docs/commands.md says more of each."""

import json
import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from workbench.api import shell
from workbench.api.errors import UserError
from workbench.api.related import related_tables
from workbench.options import checks
from workbench.options.checks import Number, boolean, column, columns, flag, items, several, whole
from workbench.options.declaration import Declared, Lifetime, option

SEARCH, PROBLEM, FILE = "the search", "the problem", "the file, where it is not clear by itself"
VALIDATION, MODEL, FURTHER_FILES = "validation", "the model", "further files"
DECISIONS = "decisions and constraints"
FORECAST = "forecasting"
RUNNING = "running"
TRAINING = "training"
NO_FLAG = ""
FILES = ("test", "like", "evaluate_on")
SPLITTERS = ("folds", "holdout", "fold_column")
LIMITS = ("max_members", "max_predict_ms", "max_latency_ms")
OWN_METRICS = {"cost": "cost", "quantiles": "pinball"}  # by the option that defines it
NOT_REPEATED = ("out", "resume", "scheduler")  # in the command that repeats a run
OF_FORECASTS = ("series", "known", "season", "forecasters")
NOT_FOR_FORECASTS = (
    *("positive", "cost", "decide", "monotone", "max_columns", "subsets", "slice_by", "test", "evaluate_on"),
    *("related", "holdout", "fold_column", "group_by", "gap", "sample_weight"),
)
COMPARED_TRIALS = 8

INSTEAD = {
    "group_by": "To name the series, use --series.",
    "test": "For the rows to forecast, use `workbench forecast`.",
    "evaluate_on": "To score later values, use `workbench evaluate`.",
    "related": "Sum the table by series and time, and join it as columns.",
    "holdout": "--folds sets the number of backtests.",
}

SECONDS = Number(float, lambda value: 0 < value < math.inf, "a number of seconds above 0")
MILLISECONDS = Number(float, lambda value: 0 < value < math.inf, "a number of milliseconds above 0")
WEIGHT = Number(float, lambda value: 0 <= value < math.inf, "a weight from 0 up")
FRACTION = Number(float, lambda value: 0 < value < 1, "a fraction between 0 and 1")
SEED = Number(int, lambda value: 0 <= value < 2**31 - 2, "a whole number from 0 up, below two billion")
LINE = Number(int, lambda value: value >= 0, "the number of the header's line, or 0 for none")
SUBMITS = checks.one_of("labels", "probabilities")
ROW_RULES = checks.one_of("allow", "forbid")

Part = TypeVar("Part")


@dataclass(frozen=True, kw_only=True)
class Options(Declared):
    target: str | None = option(
        Lifetime.PROBLEM,
        PROBLEM,
        "COLUMN",
        "what to predict, or A,B,C for several; default: target, label, class or y, else the last column",
        checks.targets,
    )
    task: str | None = option(
        Lifetime.PROBLEM, PROBLEM, "KIND", "binary, multiclass or regression; default: by the target", checks.task
    )
    metric: Any = option(
        Lifetime.PROBLEM, PROBLEM, "NAME", "the score; default: accuracy, average_precision for a rare class, or rmse"
    )
    positive: str | float | None = option(
        Lifetime.PROBLEM, PROBLEM, "LABEL", "one of two classes; default: the one that reads as true, else the rarer"
    )
    drop: Sequence[str] = option(Lifetime.PROBLEM, PROBLEM, "A,B", "columns to leave out", columns, ())
    types: Mapping[str, str] = option(
        Lifetime.PROBLEM,
        PROBLEM,
        "COLUMN=KIND",
        "number, boolean, category, exact, date, text, or a date's format",
        checks.types,
        {},
        "--type",
    )
    missing: Sequence[str] = option(
        Lifetime.PROBLEM,
        PROBLEM,
        "[COLUMN=]VALUE",
        "a value that stands for a blank; with !=, it does not",
        checks.markers,
        (),
        "--missing",
    )
    cost: Any = option(
        Lifetime.PROBLEM,
        DECISIONS,
        "fn=A,fp=B|FILE",
        "decide at the least cost; add review=C for a decision that is no class; a CSV has true labels down",
        checks.cost,
    )
    decide: Any = option(
        Lifetime.PROBLEM,
        DECISIONS,
        "GOAL=LEVEL",
        "set the threshold for recall=0.9, precision=0.8, or share=0.05 of all rows",
        checks.goal,
    )
    quantiles: Sequence[float] | None = option(
        Lifetime.PROBLEM, DECISIONS, "A,B", "levels to predict, such as 0.1,0.9", checks.levels
    )
    monotone: Mapping[str, str] = option(
        Lifetime.PROBLEM,
        DECISIONS,
        "A=+,B=-",
        "the prediction only rises (+) or falls (-) as the column rises",
        checks.directions,
        {},
    )
    max_columns: int | None = option(
        Lifetime.PROBLEM, DECISIONS, "N", "choose this many columns, and use no others", whole(1)
    )
    keep: Sequence[str] = option(
        Lifetime.PROBLEM, DECISIONS, "A,B", "columns that --max-columns must choose", columns, ()
    )
    horizon: int | None = option(Lifetime.PROBLEM, FORECAST, "STEPS", "forecast this far along --order-by", whole(1))
    series: Sequence[str] = option(Lifetime.PROBLEM, FORECAST, "A,B", "the columns that name a series", columns, ())
    known: Sequence[str] = option(
        Lifetime.PROBLEM, FORECAST, "A,B", "columns that are known ahead, such as a planned price", columns, ()
    )
    season: int | None = option(
        Lifetime.PROBLEM, FORECAST, "STEPS", "the season's length, or 1 for none; default: by the times", whole(1)
    )
    forecasters: Sequence[Any] = option(
        Lifetime.PROBLEM, FORECAST, "A,B", "use only these statistical forecasters", items, ()
    )
    sheet: str | None = option(Lifetime.FILE, FILE, "NAME", "the worksheet to read")
    header: int | None = option(Lifetime.FILE, FILE, "LINE", "the header's line, or 0 if there is none", LINE)
    separator: str | None = option(Lifetime.FILE, FILE, "CHARACTER", "what stands between cells, such as ';' or tab")
    encoding: str | None = option(Lifetime.FILE, FILE, "NAME", "the encoding of a text file, such as cp949")
    decimal: str | None = option(Lifetime.FILE, FILE, "MARK", "the decimal mark: '.' or ','")
    dates: str | None = option(Lifetime.PROBLEM, FILE, "ORDER", "day-first or month-first")
    time: float | None = option(
        Lifetime.SEARCH, SEARCH, "SECONDS", "the budget in seconds; default: up to 60, more for a large table", SECONDS
    )
    trials: int | None = option(
        Lifetime.SEARCH, SEARCH, "N", "how many members to train; repeatable without --time", whole(1)
    )
    out: str | None = option(
        Lifetime.COMMAND, RUNNING, "RUN", "a new folder for the results; default: runs/DATA-N", checks.folder
    )
    diversity: float = option(
        Lifetime.MODEL, MODEL, "WEIGHT", "the reward for diversity; default: 0.1; 0 turns it off", WEIGHT, 0.1
    )
    learners: Sequence[Any] = option(
        Lifetime.SEARCH, MODEL, "A,B", "use only these learners; `workbench plugins` lists them", items, ()
    )
    combiners: Sequence[Any] = option(Lifetime.MODEL, MODEL, "A,B", "use only these combiners", items, ())
    plugins: Sequence[Any] = option(
        Lifetime.COMMAND, TRAINING, "FILE.py", "load a one-file plugin", several, (), "--plugin"
    )
    jobs: int | None = option(
        Lifetime.COMMAND, RUNNING, "N", "workers; default: one for each CPU, or all of a cluster's", whole(1, 1024)
    )
    seed: int = option(Lifetime.PROBLEM, TRAINING, "N", "for the splits and the members; default: 0", SEED, 0)
    folds: int | None = option(
        Lifetime.PROBLEM, VALIDATION, "K", "validate on K folds; default: 5, 10 or a holdout, by size", whole(2)
    )
    holdout: float | None = option(
        Lifetime.PROBLEM, VALIDATION, "FRACTION", "validate and stack on this share of the rows", FRACTION
    )
    fold_column: str | None = option(Lifetime.PROBLEM, VALIDATION, "COLUMN", "validate on your own folds", column)
    group_by: str | None = option(
        Lifetime.PROBLEM, VALIDATION, "COLUMN", "keep each value's rows on one side of every split", column
    )
    order_by: str | None = option(
        Lifetime.PROBLEM, VALIDATION, "COLUMN", "train on the past and score on the future", column
    )
    gap: str | float | None = option(
        Lifetime.PROBLEM, VALIDATION, "SPAN", "between the past and the future: days, a span such as 12h, or a number"
    )
    random_folds: bool = option(
        Lifetime.PROBLEM, VALIDATION, "", "new rows are like these: the same people and period", boolean, False
    )
    sample_weight: str | None = option(
        Lifetime.PROBLEM, VALIDATION, "COLUMN", "how much each row counts in every fit and score", column
    )
    resume: bool = option(
        Lifetime.COMMAND, SEARCH, "", "go on with the run in --out, or with DATA's latest", boolean, False
    )
    related: Sequence[Any] = option(
        Lifetime.PROBLEM,
        FURTHER_FILES,
        "[NAME=]FILE[,on=KEY][,time=COLUMN]",
        "a further table, whose earlier rows for each key become features",
        lambda name, value: related_tables(value),
        (),
        "--related",
    )
    test: Any = option(Lifetime.NEW_ROWS, FURTHER_FILES, "FILE", "rows to predict into RUN/submission.csv")
    like: Any = option(
        Lifetime.NEW_ROWS, FURTHER_FILES, "SAMPLE", "a sample submission, whose ids, headers and row order to copy"
    )
    submit: str | None = option(
        Lifetime.NEW_ROWS, FURTHER_FILES, "WHAT", "labels or probabilities; default: by the metric", SUBMITS
    )
    evaluate_on: Any = option(Lifetime.NEW_ROWS, FURTHER_FILES, "FILE", "labelled rows to score the finished model on")
    slice_by: Sequence[str] = option(
        Lifetime.PROJECT, FURTHER_FILES, "A,B", "the report compares the groups of each", columns, ()
    )
    max_members: int | None = option(Lifetime.MODEL, MODEL, "N", "for a light model: the most members", whole(1))
    max_predict_ms: float | None = option(
        Lifetime.MODEL, MODEL, "MS", "the most milliseconds for 1,000 rows on one core", MILLISECONDS
    )
    max_latency_ms: float | None = option(
        Lifetime.MODEL, MODEL, "MS", "the most milliseconds for one row on its own", MILLISECONDS
    )
    stored_rows: str | None = option(
        Lifetime.PROJECT, MODEL, "RULE", "allow or forbid members that hold training rows", ROW_RULES
    )
    scheduler: Any = option(Lifetime.COMMAND, TRAINING, "ADDRESS", "train on a Dask cluster, such as tcp://HOST:8786")
    experiment: str | None = option(
        Lifetime.PROJECT, RUNNING, "NAME", "the MLflow experiment; default: workbench", checks.text
    )
    tracking: bool = option(
        Lifetime.PROJECT, RUNNING, "", "logging to MLflow is on, unless --no-tracking turns it off", boolean, True
    )
    subsets: Sequence[Any] = option(
        Lifetime.MODEL, SEARCH, "A,B", "a vote_veto member's columns", checks.column_sets, (), "--subset"
    )
    settings: Mapping[str, Mapping[str, Any]] = option(
        Lifetime.PROJECT, NO_FLAG, "", "fixed settings, by the name of a learner or a combiner", checks.settings, {}
    )
    members: Sequence[Mapping[str, Any]] = option(
        Lifetime.SEARCH,
        NO_FLAG,
        "",
        "members to train first, each a dict of a learner and its settings",
        checks.members,
        (),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        splitters = [flag(name) for name in SPLITTERS if getattr(self, name) is not None]
        if len(splitters) > 1:
            raise UserError(f"{splitters[0]} and {splitters[1]} are two ways to split the rows. Give only one.")
        if self.fold_column and self.order_by:
            raise UserError("--fold-column trains on every other fold, so it cannot keep to --order-by. Give only one.")
        if self.random_folds and self.order_by:
            raise UserError("--random-folds says that new rows are from the same period, unlike --order-by. Give one.")
        for name, needed in {"gap": "order_by", "like": "test", "submit": "test"}.items():
            if getattr(self, name) is not None and getattr(self, needed) is None:
                raise UserError(f"{flag(name)} needs {flag(needed)}.")
        if len(set(self.keep)) > (self.max_columns or 0):
            raise UserError(f"For the columns in --keep, --max-columns must be {len(set(self.keep))} or more.")
        if self.cost is not None and self.decide is not None:
            raise UserError("--cost and --decide are two ways to set the threshold. Give only one.")
        if self.cost is not None and self.quantiles:
            raise UserError("--cost is for classes, and --quantiles for values. Give only one.")
        for name, metric in OWN_METRICS.items():
            if getattr(self, name) is not None and self.metric not in (None, metric) and not self.horizon:
                raise UserError(f"{flag(name)} makes the metric {metric}, so leave out --metric.")
        self._check_forecast()

    def _check_forecast(self) -> None:
        def given(names: Sequence[str]) -> list[str]:
            values = {name: getattr(self, name) for name in names}
            return [name for name, value in values.items() if value is not None and not _is_empty(value)]

        if not self.horizon:
            for name in given(OF_FORECASTS):
                raise UserError(f"{flag(name)} is for a forecast, so it needs --horizon.")
            return
        if not self.order_by:
            raise UserError("--horizon needs --order-by, which names the column of times.")
        if self.task not in (None, "regression"):
            raise UserError("A forecast is of numbers, so --horizon does not go with classes in --task.")
        for name in given(NOT_FOR_FORECASTS):
            raise UserError(f"{flag(name)} does not go with --horizon. {INSTEAD.get(name, 'Leave it out.')}")

    @property
    def limits_time(self) -> bool:
        """Whether the model's time to predict has a limit."""
        return bool(self.max_latency_ms or self.max_predict_ms)

    def part(self, record: type[Part]) -> Part:
        """The options that make up a smaller record."""
        return record(**{one.name: getattr(self, one.name) for one in fields(record)})  # type: ignore[arg-type]

    def stored(self) -> dict[str, Any]:
        """As plain values, which mean the same in any working folder. Data frames and clients are left out."""
        values = dict(vars(self))
        for name in FILES:
            is_path = isinstance(values[name], str | os.PathLike)
            values[name] = os.path.abspath(values[name]) if is_path else None
        values["related"] = [table.words() for table in self.related if table.is_file]
        if not values["test"]:
            values |= {"like": None, "submit": None}
        if not isinstance(self.scheduler, str):
            values["scheduler"] = None
        return values

    def as_flags(self, only: Collection[str] | None = None) -> str:
        """Those that differ from their defaults and have a flag, but for where and how the command runs."""
        usual = Options().stored()
        words = []
        for name, value in self.stored().items():
            is_wanted = name not in NOT_REPEATED and (only is None or name in only)
            if is_wanted and value not in (usual[name], []):
                words += _as_words(name, value)
        return shell.join(words)


def _is_empty(value: object) -> bool:
    return isinstance(value, list | tuple | dict) and not value


def _as_words(name: str, value: Any) -> list[str]:
    declared = Options.declarations()[name]
    if declared.group == NO_FLAG:
        return []
    if not declared.metavar:
        return [flag(name if value else f"no_{name}")]
    if name == "types":
        value = ["=".join(pair) for pair in value.items()]
    spelt = declared.each or flag(name)
    words = []
    for item in value if declared.each else [value]:
        text = f"{item:g}" if name == "time" else _as_text(item)
        words += [f"{spelt}={text}"] if text.startswith("-") else [spelt, text]
    return words


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        is_matrix = any(isinstance(one, dict) for one in value.values())
        return json.dumps(value) if is_matrix else ",".join(f"{name}={one}" for name, one in value.items())
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
