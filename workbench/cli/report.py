"""Complete a run's report, with no time limit."""

import argparse
from pathlib import Path

from workbench.cli.parser import Parser, options_of
from workbench.cli.running import running


def add_flags(parser: Parser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's folder")
    parser.add_argument("--deep", action="store_true", help="also refit: bias and variance, and drop-column importance")
    parser.add_options("slice_by", "jobs")


def run(flags: argparse.Namespace) -> None:
    with running(flags, options_of(flags)) as runtime:
        from workbench.jobs.report import run_report

        print(run_report(flags.run, runtime.executor, deep=flags.deep, slice_by=flags.slice_by))
