"""Browse this folder's runs in the MLflow UI."""

import argparse

from workbench.tracking.environment import UI_PORT


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", metavar="N", type=int, default=UI_PORT, help="default: %(default)s")


def run(flags: argparse.Namespace) -> None:
    from workbench.tracking.ui import serve_ui, ui_address

    print(f"In a few seconds, open {ui_address(flags.port)}\nCtrl-C stops it.", flush=True)
    serve_ui(flags.port)
