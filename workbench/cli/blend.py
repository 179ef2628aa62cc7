"""Compose again without a search, from runs on the same folds and from predictions made elsewhere."""

import argparse
from pathlib import Path

from workbench.cli.parser import Parser, options_of
from workbench.cli.running import running, show
from workbench.options.search import FURTHER_FILES, MODEL, RUNNING


def add_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("runs", metavar="RUN", type=Path, nargs="+", help="options that are not given come from the first")
    add("--add", metavar="NAME=OOF,TEST", action="append", help="predictions made elsewhere; may be repeated")
    add("--composition", metavar="NAME", help="make exactly this one the model; `workbench front` lists them")
    parser.add_options(MODEL, FURTHER_FILES, RUNNING, "plugins", "cost", "decide", metric="default: the first run's")
    parser.add_json()


def run(flags: argparse.Namespace) -> None:
    given = options_of(flags)
    with running(flags, given) as runtime:
        from workbench.jobs.blend import run_blend

        finished = run_blend(flags.runs, flags.add, given, runtime, flags.composition)
    show(flags, finished)
