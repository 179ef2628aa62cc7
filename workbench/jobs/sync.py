"""Sending a run to MLflow after the event."""

from typing import Any

from workbench.api import shell
from workbench.api.errors import UserError, warn
from workbench.runs.run import Location, folder_of
from workbench.store.events import read_events
from workbench.store.files import read_json, write_json
from workbench.store.folder import EVENTS, SUMMARY, claim
from workbench.tracking.outgoing import has_revealing_report
from workbench.tracking.tracker import send, with_address


def sync(run: Location) -> dict[str, Any]:
    """Send MLflow whatever it lacks of a run, and return the run's address there, which its summary now has too."""
    run = folder_of(run)
    if not (run / EVENTS).is_file() or not any(event["event"] == "started" for event in read_events(run)):
        raise UserError(f"{run} is not a run's folder, or nothing was started in it. Give the one that was printed.")
    with claim(run, run.name, is_reopened=True) as folder:
        address = send(folder)
        if (folder / SUMMARY).exists():
            write_json(folder / SUMMARY, with_address(read_json(folder / SUMMARY), address))
    if has_revealing_report(run):
        quoted = shell.quote(str(run))
        warn(
            "The report was not sent, as it may show a real row. To write one that does not, and send it: "
            f"workbench report {quoted} && workbench sync {quoted}"
        )
    return address
