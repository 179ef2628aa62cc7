"""List the plugins."""

import argparse

from workbench.cli.parser import add_plugin_flags, options_of


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_const", const=True, help="print the result as JSON")
    add_plugin_flags(parser)


def run(flags: argparse.Namespace) -> None:
    from workbench.cli.terminal import console, printable, table
    from workbench.store.files import to_json
    from workbench.workflows.inventory import take_inventory

    options = options_of(flags)
    inventory = take_inventory(options.get("plugins", []))
    if options.get("json"):
        print(to_json(inventory, indent=2))
        return
    rows = [
        (
            one["name"],
            one["kind"] + (" (late)" if one["late"] else ""),
            ", ".join(one["tasks"]),
            one["origin"],
            one["version"],
        )
        for one in inventory["plugins"]
    ]
    screen = console()
    screen.print(table(["Name", "Kind", "Tasks", "Origin", "Version"], rows))
    for one in inventory["failures"]:
        line = f"Not loaded: {one['name']} from {one['origin']}. {one['reason']}"
        screen.print(printable(line), style="yellow", soft_wrap=True)
