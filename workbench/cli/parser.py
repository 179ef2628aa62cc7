"""Parsing flags, and the flags that several commands share."""

import argparse
import re
from collections.abc import Callable
from dataclasses import fields
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from workbench.data.dialect import Dialect

NOT_OPTIONS = ("command", "started", "data", "config", "runs", "added")


class Parser(argparse.ArgumentParser):
    """It gives one short message for a mistake, with the nearest name for a misspelling."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # an abbreviation would break when a flag is added

    def error(self, message: str) -> NoReturn:
        wrong = re.search(r"invalid choice: '([^']*)'|unrecognized arguments:.*?(--[\w-]+)", message)
        nearest = get_close_matches(wrong[1] or wrong[2], self._words(), n=1) if wrong and any(wrong.groups()) else []
        hint = (
            f"Did you mean {nearest[0]!r}?"
            if nearest and nearest[0] not in message.split()
            else f"See `{self.prog} --help`."
        )
        self.exit(2, f"Error: {message}. {hint}\n")

    def _words(self) -> list[str]:
        words = []
        for action in self._actions:
            words += [*action.option_strings, *(action.choices or ())]
            if isinstance(action.choices, dict):
                words += [word for command in action.choices.values() for word in command._words()]
        return words


def add_problem_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a CSV, TSV, Parquet or xlsx file")
    add = parser.add_argument_group("the problem").add_argument
    add("--target", metavar="COLUMN", help="default: a column called target, label, class or y, else the last")
    add("--task", metavar="KIND", help="binary, multiclass or regression; default: from the target's values")
    add("--metric", metavar="NAME", help="default: accuracy, average_precision for a rare class, or rmse")
    add("--positive", metavar="LABEL", help="default: the class that reads as true, else the rarer")
    add("--drop", metavar="A,B", help="columns to leave out")
    kinds = "number, boolean, category, date, text, or a date's format; may be repeated"
    add("--type", dest="types", metavar="COLUMN=KIND", action="append", help=kinds)
    add_dialect_flags(parser)
    add = parser.add_argument_group("validation").add_argument
    add("--folds", metavar="K", type=int, help="validate on K folds; default: 5, or a holdout for a large table")
    add("--holdout", metavar="FRACTION", type=float, help="validate and stack on this share of the rows instead")
    add("--fold-column", metavar="COLUMN", help="validate on your own folds")
    add("--group-by", metavar="COLUMN", help="keep rows with one value of it on one side of every split")
    add("--order-by", metavar="COLUMN", help="train on the past and score on the future")
    add("--gap", metavar="SPAN", help="between the two, for late labels: days, a span such as 12h, or a number")
    add("--sample-weight", metavar="COLUMN", help="how much each row counts in every fit and score")


def add_dialect_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the file, where it is not clear by itself").add_argument
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--header", metavar="LINE", type=int, help="the header's line, or 0 if there is none")
    add("--separator", metavar="CHARACTER", help="such as ';' or tab")
    add("--decimal", metavar="MARK", help="'.' or ','")
    add("--dates", metavar="ORDER", help="day-first or month-first")


def dialect_of(flags: argparse.Namespace) -> "Dialect":
    from workbench.data.dialect import Dialect

    return Dialect(**{one.name: getattr(flags, one.name) for one in fields(Dialect)})


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """For commands that choose among compositions."""
    add = parser.add_argument_group("the model").add_argument
    add("--learners", metavar="A,B", help="use only these; `workbench plugins` lists them")
    add("--combiners", metavar="A,B", help="use only these")
    add("--diversity", metavar="WEIGHT", type=float, help="the reward for diversity; default: 0.1; 0 turns it off")
    add("--max-members", metavar="N", type=int, help="for a light model: the most members")
    add("--max-predict-ms", metavar="MS", type=float, help="and the most milliseconds for 1,000 rows on one core")


def add_errand_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("further files").add_argument
    add("--test", metavar="FILE", help="rows to predict into RUN/submission.csv")
    add("--like", metavar="SAMPLE", help="a sample submission, whose ids, headers and row order to copy")
    add("--submit", metavar="WHAT", help="labels or probabilities; default: what the metric scores")
    add("--evaluate-on", metavar="FILE", help="labelled rows to score the finished model on")
    add("--slice-by", metavar="COLUMN", help="the report gives the score for each value of it")


def add_folder_flags(parser: argparse.ArgumentParser) -> Callable[..., Any]:
    add = parser.add_argument_group("running").add_argument
    add("--out", metavar="RUN", help="a new folder for the results; default: runs/DATA-N")
    add("--jobs", metavar="N", type=int, help="workers; default: one for each CPU, or all of a cluster's")
    add("--experiment", metavar="NAME", help="the MLflow experiment; default: workbench")
    add("--no-tracking", dest="tracking", action="store_const", const=False, help="log nothing to MLflow")
    add("--json", action="store_const", const=True, help="print the summary as JSON")
    return add


def add_running_flags(parser: argparse.ArgumentParser, *, has_cluster: bool = False) -> None:
    add = add_folder_flags(parser)
    add("--seed", metavar="N", type=int, help="default: 0")
    if has_cluster:
        add("--scheduler", metavar="ADDRESS", help="train on a Dask cluster, such as tcp://HOST:8786")
    add_plugin_flags(parser)


def add_plugin_flags(parser: argparse.ArgumentParser, default: Any = None) -> None:
    add = parser.add_argument_group("plugins and stored options").add_argument
    add(
        "--plugin",
        dest="plugins",
        metavar="FILE.py",
        action="append",
        default=default,
        help="load a one-file plugin; may be repeated",
    )
    add(
        "--config",
        metavar="FILE",
        default=default,
        help="a TOML file of options; default: [tool.workbench] in ./pyproject.toml",
    )


def options_of(flags: argparse.Namespace) -> dict[str, Any]:
    """The flags, over the stored options."""
    from workbench.workflows.config import with_config

    return with_config({name: value for name, value in vars(flags).items() if name not in NOT_OPTIONS}, flags.config)


def flags_of(flags: argparse.Namespace) -> dict[str, Any]:
    """Only the flags, for a command that takes its other options from a run."""
    return {name: value for name, value in vars(flags).items() if name not in NOT_OPTIONS and value is not None}
