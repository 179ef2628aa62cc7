"""Parsing flags, and the flags that several commands share."""

import argparse
import re
from difflib import get_close_matches
from typing import Any, NoReturn

NOT_OPTIONS = ("command", "started", "data", "config")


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
    parser.add_argument("data", metavar="DATA", help="a CSV file with a header")
    add = parser.add_argument_group("the problem").add_argument
    add("--target", metavar="COLUMN", help="default: a column called target, label, class or y, else the last")
    add("--task", metavar="KIND", help="binary, multiclass or regression; default: from the target's values")
    add("--metric", metavar="NAME", help="default: accuracy, average_precision for a rare class, or rmse")
    add("--positive", metavar="LABEL", help="default: the class that reads as true, else the rarer")
    add("--drop", metavar="A,B", help="columns to leave out")
    add("--folds", metavar="K", type=int, help="validate on K folds; default: 5")
    add("--holdout", metavar="FRACTION", type=float, help="validate and stack on this share of the rows instead")


def add_running_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("running").add_argument
    add("--out", metavar="RUN", help="a new folder for the results; default: runs/DATA-N")
    add("--jobs", metavar="N", type=int, help="worker processes; default: one for each CPU")
    add("--seed", metavar="N", type=int, help="default: 0")
    add("--experiment", metavar="NAME", help="the MLflow experiment; default: workbench")
    add("--no-tracking", dest="tracking", action="store_const", const=False, help="log nothing to MLflow")
    add("--json", action="store_const", const=True, help="print the summary as JSON")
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
