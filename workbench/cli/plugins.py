"""List the plugins, start a new one, or check one against the contract."""

import argparse
from dataclasses import asdict
from functools import partial
from itertools import groupby
from typing import Any

from workbench.api import shell
from workbench.api.aliases import Json
from workbench.api.records import KINDS, RECORD_TYPES
from workbench.cli.output import printed_as_json
from workbench.cli.parser import Parser, options_of


def add_flags(parser: Parser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    add = partial(actions.add_parser, argument_default=argparse.SUPPRESS)  # or it would undo a flag that came before
    listing = add("list", help="what is loaded, and what failed to load; the default")
    new = actions.add_parser("new", help="write an installable plugin package with a test")
    new.add_argument("name", metavar="NAME", help="of the learner, and of the new folder")
    check = add("check", help="run the plugin contract on small data")
    check.add_argument(
        "name", metavar="NAME_OR_FILE", nargs="?", default=None, help="a plugin, a package or a file; default: all"
    )
    check.add_argument("--data", metavar="FILE", default=None, help="a table, for a plugin that reads columns by name")
    check.add_argument("--target", metavar="COLUMN", help="that table's target")
    for one in (parser, listing, check):  # before or after the action
        one.add_options("plugins")
        one.add_config()
        one.add_json()


def run(flags: argparse.Namespace) -> int:
    if flags.action == "new":
        from workbench.jobs.new_plugin import new_package

        folder = shell.quote(str(new_package(flags.name)))
        print(f"Wrote {folder}/. Next:\n  cd {folder}\n  pip install -e '.[test]'\n  pytest")
        return 0
    if flags.action == "check":
        return _check(flags, options_of(flags))
    return _list(flags, options_of(flags))


def _list(flags: argparse.Namespace, options: dict[str, Any]) -> int:
    from workbench.cli.terminal import console, say, table
    from workbench.jobs.list_plugins import take_inventory

    inventory = take_inventory(options.get("plugins", []))
    if printed_as_json(flags, inventory):
        return 0
    rows = [
        (
            one["name"],
            _kind_of(one),
            "all" if one["tasks"] == list(KINDS) else ", ".join(one["tasks"]),
            one["origin"],
            one["version"],
        )
        for one in inventory["plugins"]
    ]
    screen = console()
    screen.print(table(["Name", "Kind", "Tasks", "Origin", "Version"], rows))
    for one in inventory["failures"]:
        say(screen, f"Not loaded: {one['name']} from {one['origin']}. {one['reason']}", "yellow")
    return 0


def _kind_of(plugin: Json) -> str:
    marks = [mark.replace("_", " ") for mark in RECORD_TYPES[plugin["kind"]].marks if plugin[mark]]
    return f"{plugin['kind']} ({', '.join(marks)})" if marks else plugin["kind"]


def _check(flags: argparse.Namespace, options: dict[str, Any]) -> int:
    from workbench.cli.terminal import console, say
    from workbench.jobs.check import check_plugins

    results = check_plugins(flags.name, options.get("plugins", []), flags.data, options.get("target"))
    if not printed_as_json(flags, [asdict(one) for one in results]):
        screen = console()
        for (kind, name, failure), alike in groupby(results, lambda one: (one.kind, one.name, one.failure)):
            line = f"{kind} {name} ({', '.join(one.task for one in alike)})"
            say(screen, f"FAILED  {line}. {failure}" if failure else f"ok      {line}", "red" if failure else None)
    return 2 if any(one.failure for one in results) else 0
