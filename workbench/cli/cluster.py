"""Group the rows of a table that has no labels, by the consensus of many clusterings."""

import argparse
from pathlib import Path
from typing import Any

from workbench.cli.output import open_output
from workbench.cli.parser import add_dialect_flags, add_running_flags, options_of

OWN = ("output", "clusters", "members", "clusterers", "id", "time_cap")  # the other flags are a search's too
MOST_SHOWN = 20


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=Path, help="a CSV, TSV, Parquet or xlsx file")
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, help="for the labels; default: standard output")
    add = parser.add_argument_group("the clustering").add_argument
    add("--clusters", metavar="K", type=int, help="default: as many as the consensus has")
    add("--members", metavar="N", type=int, help="clusterings to make; default: about 24")
    add("--clusterers", metavar="A,B", default="", help="default: all")
    add("--drop", metavar="A,B", help="columns to leave out")
    add("--type", dest="types", metavar="COLUMN=KIND", action="append", help="as for a search; may be repeated")
    add("--id", metavar="COLUMN", help="leave this column out, and copy it to the front of the labels")
    add("--time-cap", metavar="SECONDS", type=float, default=120.0, help="for each member; default: 120")
    add_dialect_flags(parser)
    add_running_flags(parser)


def run(flags: argparse.Namespace) -> None:
    from workbench.workflows.options import Options
    from workbench.workflows.workers import start_workers

    given = options_of(argparse.Namespace(**{name: value for name, value in vars(flags).items() if name not in OWN}))
    as_json = given.pop("json", False)
    options = Options.of(given)
    with open_output(flags.output, flags.data) as output, start_workers(options.jobs) as executor:
        from workbench.store.files import to_json
        from workbench.workflows.cluster import Grouping, cluster

        names = [name.strip() for name in flags.clusterers.split(",") if name.strip()]
        grouping = Grouping(
            clusters=flags.clusters, members=flags.members, clusterers=names, id=flags.id, time_cap=flags.time_cap
        )
        found = cluster(flags.data, options, grouping, executor, flags.started)
        if flags.output or not as_json:
            found.labels.to_csv(output, index=False, lineterminator="\n")
    if as_json:
        print(to_json(found.summary, indent=2))
    else:
        _show(found.summary)


def _show(summary: dict[str, Any]) -> None:
    from workbench.cli.screen import show_address
    from workbench.cli.terminal import console, say, table

    screen, clusters = console(stderr=True), summary["clusters"]
    say(screen, f"The consensus of {len(summary['members'])} clusterings of {summary['rows']:,} rows:", "bold")
    rows = [(one["cluster"], f"{one['rows']:,}", f"{one['stability']:.2f}") for one in clusters[:MOST_SHOWN]]
    screen.print(table(["Cluster", "Rows", "Stability"], rows, right=[0, 1, 2]))
    if rest := clusters[MOST_SHOWN:]:
        say(screen, f"and {len(rest)} more, with {sum(one['rows'] for one in rest):,} rows in all")
    say(screen, f"Labels, summary and picture: {summary['folder']}")
    show_address(screen, summary["mlflow"])
