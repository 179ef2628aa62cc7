"""Score a model on rows whose targets are known."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's folder, or its model folder")
    parser.add_argument("file", metavar="FILE", type=Path, help="a CSV file with the features and the target")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(flags: argparse.Namespace) -> None:
    from workbench.report.wording import figure
    from workbench.store.files import to_json
    from workbench.workflows.evaluate import evaluate

    with redirect_stdout(sys.stderr):  # a plugin may print
        result = evaluate(flags.run, flags.file)
    if blank := result["rows_without_target"]:
        print(f"Warning: Left out {blank:,} rows whose target is blank.", file=sys.stderr)
    if flags.json:
        print(to_json(result, indent=2))
        return
    promise = "" if result["expected_score"] is None else f" The search expected {figure(result['expected_score'])}."
    print(f"{result['metric']} {figure(result['score'])} on {result['rows']:,} rows.{promise}")
