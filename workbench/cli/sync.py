"""Send a run to MLflow, or the part of it that MLflow lacks."""

import argparse
from pathlib import Path


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's folder")


def run(flags: argparse.Namespace) -> None:
    from workbench.cli.terminal import printable
    from workbench.jobs.sync import sync
    from workbench.tracking.environment import is_server

    address = sync(flags.run)
    print(printable(f"MLflow at {address['tracking_uri']} has all of {flags.run}."))
    print(f"{'Open' if is_server(address['tracking_uri']) else 'Start `workbench ui`, and open'} {address['url']}")
