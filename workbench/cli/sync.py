"""Send a run to MLflow, or the part of it that MLflow lacks."""

import argparse
from pathlib import Path

from workbench.cli.parser import Parser


def add_flags(parser: Parser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's folder")
    parser.add_options(stored_rows="allow a model that holds training rows to go to a server")


def run(flags: argparse.Namespace) -> None:
    from workbench.cli.terminal import printable
    from workbench.jobs.sync import run_sync
    from workbench.tracking.environment import is_server

    address = run_sync(flags.run, flags.stored_rows)
    print(printable(f"MLflow at {address['tracking_uri']} has all of {flags.run}."))
    print(f"{'Open' if is_server(address['tracking_uri']) else 'Start `workbench ui`, and open'} {address['url']}")
