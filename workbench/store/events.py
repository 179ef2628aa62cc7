"""A run's events: one JSON object a line. The search appends, and the display and MLflow follow."""

import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from workbench.store.files import to_json

EVENTS = "events.jsonl"
POLL_SECONDS = 0.05

Event = dict[str, Any]


class EventLog:
    def __init__(self, folder: Path, started: float) -> None:
        self._path = folder / EVENTS
        self._started = started

    def emit(self, kind: str, **details: Any) -> None:
        stamp = {"event": kind, "time": time.time(), "seconds": time.monotonic() - self._started}
        with self._path.open("a", encoding="utf-8") as file:
            file.write(to_json(stamp | details) + "\n")


def follow(folder: Path, is_over: Callable[[], bool]) -> Iterator[Event]:
    """Every event from the first, waiting for more until `is_over()`."""
    with (folder / EVENTS).open("a+b") as file:
        file.seek(0)
        line = b""
        while True:
            was_over = is_over()  # asked before reading, so that no event slips in between
            line += file.readline()
            if line.endswith(b"\n"):
                yield json.loads(line)
                line = b""
            elif was_over:
                return
            else:
                time.sleep(POLL_SECONDS)
