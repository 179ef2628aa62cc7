"""The options of a search, of which the other commands take some. docs/commands.md says more of each."""

import json
import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from workbench.api import shell
from workbench.api.errors import UserError
from workbench.options import checks
from workbench.options.checks import Number, boolean, column, columns, flag, items, several, whole
from workbench.options.declaration import Declared, option

SEARCH, PROBLEM, FILE = "the search", "the problem", "the file, where it is not clear by itself"
VALIDATION, MODEL, FURTHER_FILES = "validation", "the model", "further files"
DECISIONS, RUNNING, TRAINING, NO_FLAG = "decisions and constraints", "running", "training", ""
FILES = ("test", "like", "evaluate_on")
SPLITTERS = ("folds", "holdout", "fold_column")
LIMITS = ("max_members", "max_predict_ms", "max_latency_ms")
OWN_METRICS = {"cost": "cost", "quantiles": "pinball"}  # by the option that defines it
COMPARED_TRIALS = 8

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
    target: str | None = option(PROBLEM, "COLUMN", "default: target, label, class or y, else the last", column)
    task: str | None = option(PROBLEM, "KIND", "binary, multiclass or regression; default: by the target", checks.task)
    metric: Any = option(PROBLEM, "NAME", "default: accuracy, average_precision for a rare class, or rmse")
    positive: str | float | None = option(PROBLEM, "LABEL", "default: the class that reads as true, else the rarer")
    drop: Sequence[str] = option(PROBLEM, "A,B", "columns to leave out", columns, ())
    types: Mapping[str, str] = option(
        PROBLEM, "COLUMN=KIND", "number, boolean, category, date, text, or a date's format", checks.types, {}, "--type"
    )
    missing: Sequence[str] = option(
        PROBLEM, "[COLUMN=]VALUE", "stands for a blank; with !=, it does not", checks.markers, (), "--missing"
    )
    cost: Any = option(DECISIONS, "fn=A,fp=B|FILE", "decide at the least cost; a CSV has true labels down", checks.cost)
    quantiles: Sequence[float] | None = option(DECISIONS, "A,B", "levels to predict, such as 0.1,0.9", checks.levels)
    monotone: Mapping[str, str] = option(
        DECISIONS, "A=+,B=-", "the prediction only rises (+) or falls (-) as the column rises", checks.directions, {}
    )
    max_columns: int | None = option(DECISIONS, "N", "choose this many columns, and use no others", whole(1))
    keep: Sequence[str] = option(DECISIONS, "A,B", "columns that must be among those", columns, ())
    sheet: str | None = option(FILE, "NAME", "of a workbook")
    header: int | None = option(FILE, "LINE", "the header's line, or 0 if there is none", LINE)
    separator: str | None = option(FILE, "CHARACTER", "such as ';' or tab")
    decimal: str | None = option(FILE, "MARK", "'.' or ','")
    dates: str | None = option(FILE, "ORDER", "day-first or month-first")
    time: float | None = option(SEARCH, "SECONDS", "the budget; default: up to 60, more for a large table", SECONDS)
    trials: int | None = option(SEARCH, "N", "how many members to train; repeatable without --time", whole(1))
    out: str | None = option(RUNNING, "RUN", "a new folder for the results; default: runs/DATA-N", checks.folder)
    diversity: float = option(MODEL, "WEIGHT", "the reward for diversity; default: 0.1; 0 turns it off", WEIGHT, 0.1)
    learners: Sequence[Any] = option(MODEL, "A,B", "use only these; `workbench plugins` lists them", items, ())
    combiners: Sequence[Any] = option(MODEL, "A,B", "use only these", items, ())
    plugins: Sequence[Any] = option(TRAINING, "FILE.py", "load a one-file plugin", several, (), "--plugin")
    jobs: int | None = option(RUNNING, "N", "workers; default: one for each CPU, or all of a cluster's", whole(1, 1024))
    seed: int = option(TRAINING, "N", "default: 0", SEED, 0)
    folds: int | None = option(VALIDATION, "K", "validate on K folds; default: 5, 10 or a holdout, by size", whole(2))
    holdout: float | None = option(VALIDATION, "FRACTION", "validate and stack on this share of the rows", FRACTION)
    fold_column: str | None = option(VALIDATION, "COLUMN", "validate on your own folds", column)
    group_by: str | None = option(VALIDATION, "COLUMN", "keep each value's rows on one side of every split", column)
    order_by: str | None = option(VALIDATION, "COLUMN", "train on the past and score on the future", column)
    gap: str | float | None = option(VALIDATION, "SPAN", "between the two: days, a span such as 12h, or a number")
    random_folds: bool = option(VALIDATION, "", "new rows are like these: the same people and period", boolean, False)
    sample_weight: str | None = option(VALIDATION, "COLUMN", "how much each row counts in every fit and score", column)
    resume: bool = option(SEARCH, "", "go on with the run in --out, or with DATA's latest", boolean, False)
    test: Any = option(FURTHER_FILES, "FILE", "rows to predict into RUN/submission.csv")
    like: Any = option(FURTHER_FILES, "SAMPLE", "a sample submission, whose ids, headers and row order to copy")
    submit: str | None = option(FURTHER_FILES, "WHAT", "labels or probabilities; default: by the metric", SUBMITS)
    evaluate_on: Any = option(FURTHER_FILES, "FILE", "labelled rows to score the finished model on")
    slice_by: Sequence[str] = option(FURTHER_FILES, "A,B", "the report compares the groups of each", columns, ())
    max_members: int | None = option(MODEL, "N", "for a light model: the most members", whole(1))
    max_predict_ms: float | None = option(MODEL, "MS", "the most milliseconds for 1,000 rows on one core", MILLISECONDS)
    max_latency_ms: float | None = option(MODEL, "MS", "the most milliseconds for one row on its own", MILLISECONDS)
    stored_rows: str | None = option(MODEL, "RULE", "allow or forbid members that hold training rows", ROW_RULES)
    scheduler: Any = option(TRAINING, "ADDRESS", "train on a Dask cluster, such as tcp://HOST:8786")
    experiment: str | None = option(RUNNING, "NAME", "the MLflow experiment; default: workbench", checks.text)
    tracking: bool = option(RUNNING, "", "log nothing to MLflow", boolean, True)
    subsets: Sequence[Any] = option(SEARCH, "A,B", "a vote_veto member's columns", checks.column_sets, (), "--subset")
    settings: Mapping[str, Mapping[str, Any]] = option(NO_FLAG, "", "fixed, by plugin", checks.settings, {})
    members: Sequence[Mapping[str, Any]] = option(NO_FLAG, "", "pinned, and trained first", checks.members, ())

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(splitters := [flag(name) for name in SPLITTERS if getattr(self, name) is not None]) > 1:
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
        if self.cost is not None and self.quantiles:
            raise UserError("--cost is for classes, and --quantiles for values. Give only one.")
        for name, metric in OWN_METRICS.items():
            if getattr(self, name) is not None and self.metric not in (None, metric):
                raise UserError(f"{flag(name)} makes the metric {metric}, so leave out --metric.")

    def part(self, record: type[Part]) -> Part:
        """The options that make up a smaller record."""
        return record(**{one.name: getattr(self, one.name) for one in fields(record)})  # type: ignore[arg-type]

    def stored(self) -> dict[str, Any]:
        """As plain values, which mean the same in any working folder. Data frames and clients are left out."""
        values = dict(vars(self))
        for name in FILES:
            values[name] = os.path.abspath(values[name]) if isinstance(values[name], str | os.PathLike) else None
        values |= {} if values["test"] else {"like": None, "submit": None}
        return values | {"scheduler": self.scheduler if isinstance(self.scheduler, str) else None}

    def as_flags(self, only: Collection[str] | None = None) -> str:
        """Those that differ from their defaults and have a flag, but for where and how the command runs."""
        usual, declared, words = Options().stored(), self.declarations(), []
        for name, value in self.stored().items():
            is_repeated = declared[name].group != NO_FLAG and name not in ("out", "scheduler", "resume")
            if value in (usual[name], []) or not is_repeated or (only is not None and name not in only):
                continue
            if not declared[name].metavar:
                words.append(flag(name if value else f"no_{name}"))
                continue
            if name == "types":
                value = ["=".join(pair) for pair in value.items()]
            for one in value if declared[name].each else [value]:
                text = f"{one:g}" if name == "time" else _as_text(one)
                pair = [declared[name].each or flag(name), text]
                words += ["=".join(pair)] if text.startswith("-") else pair
        return shell.join(words)


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        is_matrix = any(isinstance(one, dict) for one in value.values())
        return json.dumps(value) if is_matrix else ",".join(f"{name}={one}" for name, one in value.items())
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
