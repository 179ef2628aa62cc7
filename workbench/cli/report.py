"""Complete a run's report, with no time limit."""

import argparse
from pathlib import Path


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's folder")
    parser.add_argument("--deep", action="store_true", help="also refit: bias and variance, and drop-column importance")
    parser.add_argument("--slice-by", metavar="COLUMN", help="give the score for each value of this column")
    parser.add_argument("--jobs", metavar="N", type=int, help="worker processes; default: one for each CPU")


def run(flags: argparse.Namespace) -> None:
    from workbench.workflows.workers import start_workers

    with start_workers(flags.jobs) as executor:
        from workbench.workflows.report import report

        print(report(flags.run, executor, is_deep=flags.deep, slice_by=flags.slice_by))
