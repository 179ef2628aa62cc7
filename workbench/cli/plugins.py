"""List the plugins, start a new one, or check one against the contract."""

import argparse
import shlex
from dataclasses import asdict
from itertools import groupby
from typing import Any

from workbench.cli.parser import add_plugin_flags, options_of


def add_flags(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    listing = actions.add_parser("list", help="what is loaded, and what failed to load; the default")
    new = actions.add_parser("new", help="write an installable plugin package with a test")
    new.add_argument("name", metavar="NAME", help="of the learner, and of the new folder")
    check = actions.add_parser("check", help="run the plugin contract on small data")
    check.add_argument("name", metavar="NAME_OR_FILE", nargs="?", help="a plugin, a package or a file; default: all")
    check.add_argument("--data", metavar="FILE", help="a table to check on, for a plugin that reads columns by name")
    check.add_argument("--target", metavar="COLUMN", help="that table's target")
    for one, default in (
        (parser, None),
        (listing, argparse.SUPPRESS),
        (check, argparse.SUPPRESS),
    ):  # before or after it
        one.add_argument("--json", action="store_const", const=True, default=default, help="print the result as JSON")
        add_plugin_flags(one, default)


def run(flags: argparse.Namespace) -> int:
    if flags.action == "new":
        from workbench.workflows.scaffold import new_package

        folder = shlex.quote(str(new_package(flags.name)))
        print(f"Wrote {folder}/. Next:\n  cd {folder}\n  pip install -e '.[test]'\n  pytest")
        return 0
    return _check(flags, options_of(flags)) if flags.action == "check" else _list(options_of(flags))


def _list(options: dict[str, Any]) -> int:
    from workbench.cli.terminal import console, say, table
    from workbench.store.files import to_json
    from workbench.workflows.inventory import take_inventory

    inventory = take_inventory(options.get("plugins", []))
    if options.get("json"):
        print(to_json(inventory, indent=2))
        return 0
    rows = [
        (
            one["name"],
            one["kind"] + " (late)" * one["late"],
            "all" if len(one["tasks"]) == 3 else ", ".join(one["tasks"]),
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


def _check(flags: argparse.Namespace, options: dict[str, Any]) -> int:
    from workbench.cli.terminal import console, say
    from workbench.store.files import to_json
    from workbench.workflows.check import check_plugins

    verdicts = check_plugins(flags.name, options.get("plugins", []), flags.data, options.get("target"))
    if options.get("json"):
        print(to_json([asdict(one) for one in verdicts], indent=2))
    else:
        screen = console()
        for (kind, name, failure), alike in groupby(verdicts, lambda one: (one.kind, one.name, one.failure)):
            line = f"{kind} {name} ({', '.join(one.task for one in alike)})"
            say(screen, f"FAILED  {line}. {failure}" if failure else f"ok      {line}", "red" if failure else None)
    return 2 if any(one.failure for one in verdicts) else 0
