"""Find the best ensemble for a table."""

import argparse
from typing import Any

from workbench.cli.parser import add_errand_flags, add_model_flags, add_problem_flags, add_running_flags, options_of
from workbench.cli.running import make_run


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the search").add_argument
    add("--time", metavar="SECONDS", type=float, help="the budget; default: up to 60, more for a large table")
    add("--trials", metavar="N", type=int, help="how many members to train; repeatable without --time")
    add("--resume", action="store_const", const=True, help="go on with the run in --out, or with DATA's latest")
    add(
        "--subset", dest="subsets", metavar="A,B", action="append", help="a vote_veto member's columns; may be repeated"
    )
    add_problem_flags(parser)
    add_model_flags(parser)
    add_errand_flags(parser)
    add_running_flags(parser, has_cluster=True)


def run(flags: argparse.Namespace) -> None:
    def search(given: dict[str, Any], executor: Any, watch: Any) -> Any:
        from workbench.workflows.search import run_search

        return run_search(flags.data, given, executor, flags.started, watch)

    make_run(options_of(flags), search)
