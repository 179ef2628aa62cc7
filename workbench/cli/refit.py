"""Train a run's model again on new rows, with no search."""

import argparse
from pathlib import Path
from typing import Any

from workbench.cli.parser import add_dialect_flags, add_errand_flags, add_folder_flags, flags_of
from workbench.cli.running import make_run


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", type=Path, nargs=1, help="a run's folder")
    parser.add_argument("data", metavar="DATA", type=Path, help="all the rows that the new model is to learn from")
    add_dialect_flags(parser)
    add_errand_flags(parser)
    add_folder_flags(parser)


def run(flags: argparse.Namespace) -> None:
    def refit_run(given: dict[str, Any], executor: Any, watch: Any) -> Any:
        from workbench.workflows.refit import refit

        return refit(flags.runs[0], flags.data, given, executor, flags.started, watch)

    make_run(flags_of(flags), refit_run)
