"""What the command shows as it goes, raised as Python warnings once a job is done."""

from collections.abc import Collection
from pathlib import Path

from workbench.api.errors import warn
from workbench.store.events import read_events
from workbench.store.files import read_json
from workbench.store.folder import SUMMARY


def raise_warnings(folder: Path, known: Collection[str] = ()) -> None:
    """Those of the job that has just finished in this folder, less any that the caller has had from an earlier run."""
    summary = read_json(folder / SUMMARY)
    messages = [*_logged_warnings(folder), *summary["warnings"]]
    for plugin, reason in summary["failures"].items():
        if not any(repr(plugin) in message and reason in message for message in messages):
            messages.append(f"{plugin} failed. {reason}")
    for message in dict.fromkeys(messages):
        if message not in known:
            warn(message)


def _logged_warnings(folder: Path) -> list[str]:
    """Since the last start, as a resumed search has older ones."""
    messages: list[str] = []
    for event in read_events(folder):
        if event["event"] == "started":
            messages = []
        elif event["event"] == "warning":
            messages.append(event["message"])
    return messages
