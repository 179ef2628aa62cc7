"""Compare learners and combiners on equal terms."""

import argparse

from workbench.cli.parser import add_problem_flags, add_running_flags, options_of


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_problem_flags(parser)
    add = parser.add_argument_group("the comparison").add_argument
    add("--learners", metavar="A,B", help="the learners to compare; default: all that are not late")
    add("--combiners", metavar="A,B", help="combiners to compare too, on one pool from those learners")
    add("--trials", metavar="N", type=int, help="settings to try for each; default: 8")
    add("--repeats", metavar="N", type=int, help="rounds, each on new splits, for narrower intervals; default: 1")
    add_running_flags(parser, has_cluster=True)


def run(flags: argparse.Namespace) -> None:
    from workbench.workflows.options import Options
    from workbench.workflows.workers import open_executor

    given = options_of(flags)
    if flags.trials is None:
        given.pop("trials", None)  # the stored number is a search's total, not one contender's
    as_json, repeats = given.pop("json", False), given.pop("repeats", 1)
    options = Options.of(given)
    with open_executor(given) as executor:
        from workbench.cli.display import watch
        from workbench.cli.screen import show_comparison
        from workbench.store.files import to_json
        from workbench.workflows.compare import compare

        summary = compare(flags.data, options, repeats, executor, flags.started, watch)
    if as_json:
        print(to_json(summary, indent=2))
    else:
        show_comparison(summary)
