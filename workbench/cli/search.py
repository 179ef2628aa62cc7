"""Find the best ensemble for a table."""

import argparse

from workbench.cli.parser import add_problem_flags, add_running_flags, options_of


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_problem_flags(parser)
    add = parser.add_argument_group("the search").add_argument
    add("--time", metavar="SECONDS", type=float, help="the budget; default: up to 60, more for a large table")
    add("--trials", metavar="N", type=int, help="how many members to train; repeatable without --time")
    add("--diversity", metavar="WEIGHT", type=float, help="the reward for diversity; default: 0.1; 0 turns it off")
    add("--learners", metavar="A,B", help="use only these; `workbench plugins` lists them")
    add("--combiners", metavar="A,B", help="use only these")
    add(
        "--subset",
        dest="subsets",
        metavar="A,B",
        action="append",
        help="one member's columns, for vote_veto; may be repeated",
    )
    add_running_flags(parser)


def run(flags: argparse.Namespace) -> None:
    from workbench.workflows.options import Options
    from workbench.workflows.workers import start_workers

    given = options_of(flags)
    as_json, options = given.pop("json", False), Options.of(given)
    with start_workers(options.jobs) as executor:
        from workbench.cli.display import watch
        from workbench.cli.screen import show_run
        from workbench.store.files import to_json
        from workbench.workflows.search import run_search

        finished = run_search(flags.data, options, executor, flags.started, watch)
    if as_json:
        print(to_json(finished.summary, indent=2))
    else:
        show_run(finished.folder, finished.summary)
