"""Train one small, fast model to predict as a run's ensemble does."""

import argparse
from pathlib import Path

from workbench.cli.parser import Parser, options_of
from workbench.cli.running import running, show
from workbench.options.search import FURTHER_FILES, RUNNING


def add_flags(parser: Parser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's folder")
    parser.add_options(FURTHER_FILES, RUNNING, time="the budget; default: 60, or more for a large table")
    parser.add_json()


def run(flags: argparse.Namespace) -> None:
    given = options_of(flags)
    with running(flags, given) as runtime:
        from workbench.jobs.distill import run_distill

        finished = run_distill(flags.run, given, runtime)
    show(flags, finished)
