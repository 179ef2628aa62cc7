"""Score a model on rows whose targets are known."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from workbench.cli.parser import add_dialect_flags, dialect_of


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder, its model folder, or a runs:/ or models:/ address")
    parser.add_argument("file", metavar="FILE", type=Path, help="a table with the features and the target")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_dialect_flags(parser)


def run(flags: argparse.Namespace) -> None:
    from workbench.data.reading import read_sheet
    from workbench.report.wording import figure
    from workbench.store.files import to_json
    from workbench.store.folder import SUMMARY
    from workbench.workflows.evaluate import evaluate
    from workbench.workflows.run import Run, open_run_model

    with redirect_stdout(sys.stderr):  # a plugin may print
        result, messages = evaluate(open_run_model(flags.run), read_sheet(flags.file, dialect_of(flags)))
    for message in messages:
        print(f"Warning: {message}", file=sys.stderr)
    expected = Run(flags.run).summary["expected_score"] if Path(flags.run, SUMMARY).exists() else None
    if flags.json:
        print(to_json(result | {"expected_score": expected}, indent=2))
        return
    promise = "" if expected is None else f" The search expected {figure(expected)}."
    print(f"{result['metric']} {figure(result['score'])} on {result['rows']:,} rows.{promise}")
