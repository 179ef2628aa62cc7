"""Compare learners and combiners on equal terms."""

import argparse

from workbench.cli.output import printed_as_json
from workbench.cli.parser import DATA, Parser, options_of
from workbench.cli.running import running
from workbench.options.search import COMPARED_TRIALS, FILE, PROBLEM, RUNNING, TRAINING, VALIDATION


def add_flags(parser: Parser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA)
    parser.add_argument("--repeats", metavar="N", type=int, help="rounds on new splits, for narrower intervals")
    parser.add_options(
        learners="the learners to compare; default: all that are not late",
        combiners="combiners to compare too, on one pool from those learners",
        trials=f"settings to try for each; default: {COMPARED_TRIALS}",
    )
    parser.add_options(PROBLEM, FILE, VALIDATION, RUNNING, TRAINING, "cost", "quantiles", "monotone")
    parser.add_config()
    parser.add_json()
    parser.set_defaults(trials=COMPARED_TRIALS)  # the stored number is a search's total, not one contender's


def run(flags: argparse.Namespace) -> None:
    given = options_of(flags)
    with running(flags, given) as runtime:
        from workbench.cli.screen import show_comparison
        from workbench.jobs.compare import run_comparison

        summary = run_comparison(flags.data, given, runtime)
    if not printed_as_json(flags, summary):
        show_comparison(summary)
