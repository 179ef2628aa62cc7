"""Score a model on rows whose targets are known."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from workbench.cli.output import printed_as_json
from workbench.cli.parser import MODEL, Parser, dialect_of
from workbench.options.search import FILE


def add_flags(parser: Parser) -> None:
    parser.add_argument("run", metavar="RUN", help=MODEL)
    parser.add_argument("file", metavar="FILE", type=Path, help="a table with the features and the target")
    parser.add_json()
    parser.add_options(FILE)


def run(flags: argparse.Namespace) -> None:
    from workbench.data.reading import read_sheet
    from workbench.exchange.evaluate import evaluate
    from workbench.report.wording import figure
    from workbench.runs.run import Run, open_run_model
    from workbench.store.folder import SUMMARY

    with redirect_stdout(sys.stderr):  # a plugin may print
        result, messages = evaluate(open_run_model(flags.run), read_sheet(flags.file, dialect_of(flags)))
    for message in messages:
        print(f"Warning: {message}", file=sys.stderr)
    expected = Run(flags.run).summary["expected_score"] if Path(flags.run, SUMMARY).exists() else None
    if printed_as_json(flags, result | {"expected_score": expected}):
        return
    promise = "" if expected is None else f" The search expected {figure(expected)}."
    print(f"{result['metric']} {figure(result['score'])} on {result['rows']:,} rows.{promise}")
