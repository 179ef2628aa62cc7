"""What a job that trains has around it: a folder of its own, MLflow, and a way to be stopped."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from threadpoolctl import threadpool_limits

from workbench.options.search import Options
from workbench.report import notebook
from workbench.store.events import EventLog
from workbench.store.folder import claim, refuse_used
from workbench.tracking.tracker import Tracker
from workbench.workers.start import Runtime


class Session(ExitStack):
    """MLflow starts loading at once. Nothing is written until `open`, when the input has passed every check."""

    def __init__(self, options: Options, runtime: Runtime) -> None:
        super().__init__()
        self._options, self.runtime = options, runtime
        self._out = Path(options.out) if options.out else None
        if self._out and not options.resume:
            refuse_used(self._out)

    def __enter__(self) -> Self:
        self.enter_context(threadpool_limits(1))
        self.tracker = self.enter_context(Tracker(is_on=self._options.tracking))
        return self

    def open(self, stem: str, stop_requested: threading.Event | None = None) -> tuple[Path, EventLog]:
        if stop_requested:
            self.enter_context(_requesting_stop_on_signals(stop_requested))
        folder = self.enter_context(claim(self._out, stem, is_reopened=self._options.resume))
        events = EventLog(folder, self.runtime.started)
        if watch := self.runtime.watch or (notebook.watch if notebook.is_notebook() else None):
            self.enter_context(watch(folder))
        self.enter_context(self.tracker.following(folder, events, may_send_rows=self._options.stored_rows == "allow"))
        return folder, events


@contextmanager
def _requesting_stop_on_signals(stop_requested: threading.Event) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM asks for a quick finish, and the second stops at once."""
    heard: list[int] = []

    def on_signal(number: int, _: object) -> None:
        if heard:
            raise KeyboardInterrupt
        heard.append(number)
        stop_requested.set()

    is_allowed = threading.current_thread() is threading.main_thread()
    former = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM) if is_allowed}
    try:
        yield
    finally:
        for number, handler in former.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
