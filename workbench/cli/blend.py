"""Compose again without training, from runs on the same folds and from predictions made elsewhere."""

import argparse
from pathlib import Path
from typing import Any

from workbench.cli.parser import add_errand_flags, add_folder_flags, add_model_flags, flags_of
from workbench.cli.running import make_run


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", metavar="RUN", type=Path, nargs="+", help="options that are not given come from the first")
    outside = "out-of-fold and test predictions made elsewhere; may be repeated"
    add("--add", dest="added", metavar="NAME=OOF,TEST", action="append", default=[], help=outside)
    add("--metric", metavar="NAME", help="default: the first run's")
    add("--plugin", dest="plugins", metavar="FILE.py", action="append", help="for a new combiner or metric")
    add_model_flags(parser)
    add_errand_flags(parser)
    add_folder_flags(parser)


def run(flags: argparse.Namespace) -> None:
    def blend_runs(given: dict[str, Any], executor: Any, watch: Any) -> Any:
        from workbench.workflows.blend import blend

        return blend(flags.runs, flags.added, given, executor, flags.started, watch)

    make_run(flags_of(flags), blend_runs)
