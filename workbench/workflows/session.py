"""What a workflow that trains has around it: a folder of its own, a journal, MLflow, and a way to be stopped."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from threadpoolctl import threadpool_limits

from workbench.store.folder import claim, refuse_used
from workbench.tracking.tracker import Tracker
from workbench.workflows.journal import Journal
from workbench.workflows.options import Options
from workbench.workflows.setup import Setup

Watcher = Callable[[Path], AbstractContextManager[Any]]


class Session(ExitStack):
    """Nothing is written until `open`, which comes once the input has passed every check."""

    def __init__(self, options: Options, started: float, watch: Watcher) -> None:
        super().__init__()
        self._options, self._started, self._watch = options, started, watch
        self._out = Path(options.out) if options.out else None
        self.hurry = threading.Event()
        if self._out and not options.resume:
            refuse_used(self._out)

    def __enter__(self) -> Self:
        self.enter_context(threadpool_limits(1))
        self.tracker = self.enter_context(Tracker(is_on=self._options.tracking))
        return self

    def open(self, setup: Setup, stem: str, *, can_hurry: bool = False) -> Journal:
        if can_hurry:
            self.enter_context(_hurrying_on_signals(self.hurry))
        folder = self.enter_context(claim(self._out, stem, is_reopened=self._options.resume))
        journal = Journal(folder, setup, self._started)
        self.enter_context(self._watch(folder))
        self.enter_context(self.tracker.following(folder, journal.events))
        return journal


@contextmanager
def _hurrying_on_signals(hurry: threading.Event) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM asks for a quick finish, and the second stops at once."""
    heard: list[int] = []

    def on_signal(number: int, _: object) -> None:
        if heard:
            raise KeyboardInterrupt
        heard.append(number)
        hurry.set()

    is_allowed = threading.current_thread() is threading.main_thread()
    former = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM) if is_allowed}
    try:
        yield
    finally:
        for number, handler in former.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
