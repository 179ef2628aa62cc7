"""Train a run's model again on new rows, with no search."""

import argparse
from pathlib import Path

from workbench.cli.parser import Parser, options_of
from workbench.cli.running import running, show
from workbench.options.search import FILE, FURTHER_FILES, RUNNING


def add_flags(parser: Parser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's folder")
    parser.add_argument("data", metavar="DATA", type=Path, help="all the rows that the new model is to learn from")
    parser.add_options(FILE, FURTHER_FILES, RUNNING, "missing", "stored_rows")
    parser.add_json()


def run(flags: argparse.Namespace) -> None:
    given = options_of(flags)
    with running(flags, given) as runtime:
        from workbench.jobs.refit import run_refit

        finished = run_refit(flags.run, flags.data, given, runtime)
    show(flags, finished)
