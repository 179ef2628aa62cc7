"""Choose the rows to label next: those on which a model's members disagree most."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from workbench.cli.output import open_output
from workbench.cli.parser import add_dialect_flags, dialect_of


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a run's folder, its model folder, or a runs:/ or models:/ address")
    add("file", metavar="FILE", type=Path, help="a table with the training columns; rows with a label are skipped")
    add("-n", dest="count", metavar="N", type=int, default=50, help="how many rows to choose; default: 50")
    add("-o", "--out", metavar="OUT", type=Path, help="default: standard output")
    add("--measure", metavar="NAME", help="vote_entropy (the default) or kl for classes; variance for values")
    add_dialect_flags(parser)


def run(flags: argparse.Namespace) -> None:
    from workbench.workflows.query import query
    from workbench.workflows.run import open_run_model

    with open_output(flags.out, flags.file) as output:
        with redirect_stdout(sys.stderr):  # a plugin may print
            chosen = query(open_run_model(flags.run), flags.file, flags.count, flags.measure, dialect_of(flags))
        chosen.to_csv(output, index=False, lineterminator="\n")
    if flags.out:
        print(f"Wrote {len(chosen):,} rows to {flags.out}.", file=sys.stderr)
