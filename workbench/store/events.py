"""A run's events: one JSON object a line. The search appends, and the display and MLflow follow."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.store.files import to_json
from workbench.store.folder import EVENTS

POLL_SECONDS = 0.05

Event = dict[str, Any]


class EventLog:
    def __init__(self, folder: Path, started: float) -> None:
        self._path = folder / EVENTS
        self._started = started
        with self._path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            if file.read() not in (b"", b"\n"):  # the last writer was killed halfway through a line
                file.write(b"\n")

    def emit(self, kind: str, **details: object) -> None:
        stamp = {"event": kind, "time": time.time(), "seconds": time.monotonic() - self._started}
        with self._path.open("a", encoding="utf-8") as file:
            file.write(to_json(stamp | details) + "\n")


def read_events(folder: Path) -> list[Event]:
    return list(follow(folder, lambda: True)) if (folder / EVENTS).exists() else []


def follow(folder: Path, is_over: Callable[[], bool], start: int = 0) -> Iterator[Event]:
    """Every event from the byte `start` on, waiting for more until `is_over()`."""
    with (folder / EVENTS).open("rb") as file:
        file.seek(start)
        line = b""
        while True:
            was_over = is_over()  # asked before reading, so that no event slips in between
            line += file.readline()
            if line.endswith(b"\n"):
                with suppress(json.JSONDecodeError):  # a line that was cut short
                    yield json.loads(line)
                line = b""
            elif was_over:
                return
            else:
                time.sleep(POLL_SECONDS)
