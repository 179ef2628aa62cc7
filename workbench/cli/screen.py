"""The last screen of a search."""

import shlex
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from workbench.cli.terminal import console, printable, table
from workbench.report import wording
from workbench.report.wording import figure
from workbench.store.folder import MODEL, REPORT
from workbench.tracking.environment import is_server

MOST_ROWS = 6


def show_run(folder: Path, summary: dict[str, Any]) -> None:
    screen = console()

    def say(line: str = "", style: str | None = None) -> None:
        screen.print(printable(line), style=style, soft_wrap=True)

    say()
    say(f"Expected {summary['metric']} on new rows: {wording.expectation(summary)}", "bold green")
    say(f"{wording.gain(summary)} A constant guess gets {figure(summary['baseline_score'])}.")
    counts = f"{len(summary['members'])} of {sum(summary['trained'].values())} members"
    say(f"The model is {wording.model_kind(summary)}, with {counts}, in {summary['seconds']:.0f} s.")
    say()
    members = [(one["name"], f"{one['weight']:.0%}", figure(one["validation_score"])) for one in summary["members"]]
    if len(members) > MOST_ROWS:
        rest = summary["members"][MOST_ROWS - 1 :]
        members[MOST_ROWS - 1 :] = [(f"{len(rest)} more", f"{sum(one['weight'] for one in rest):.0%}", "")]
    features = [(name[:30], figure(value, 3)) for name, value in islice(summary["importances"].items(), MOST_ROWS)]
    rows = [
        (*(member or ("",) * 3), "  ", *(feature or ("",) * 2)) for member, feature in zip_longest(members, features)
    ]
    screen.print(table(["Member", "Weight", summary["metric"], "", "Top feature", "Importance"], rows, right=[1, 2, 5]))
    say()
    for plugin, reason in summary["failures"].items():
        say(f"Trouble  {plugin}: {reason}", "yellow")
    folder = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    say(f"Model    {folder / MODEL}")
    say(f"Report   {folder / REPORT}")
    say(f"Next     workbench predict {shlex.quote(str(folder))} new.csv -o predictions.csv")
    say(f"         workbench evaluate {shlex.quote(str(folder))} test.csv")
    if url := summary["mlflow"]["url"]:
        say(f"         {'' if is_server(summary['mlflow']['tracking_uri']) else 'workbench ui, then '}open {url}")
