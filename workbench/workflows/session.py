"""What a workflow that trains has around it: a posed problem, a folder of its own, a journal and MLflow."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from workbench.data.reading import Source
from workbench.store.folder import claim, refuse_used, stem_of
from workbench.tracking.tracker import Tracker
from workbench.workers.executor import Executor
from workbench.workflows.journal import Journal
from workbench.workflows.options import Options
from workbench.workflows.setup import Setup, set_up

Watcher = Callable[[Path], AbstractContextManager[Any]]


@dataclass(frozen=True)
class Session:
    setup: Setup
    folder: Path
    journal: Journal
    tracker: Tracker


@contextmanager
def open_session(
    source: Source, options: Options, executor: Executor, started: float, watch: Watcher
) -> Iterator[Session]:
    """Nothing is written until the input has passed every check."""
    out = Path(options.out) if options.out else None
    if out:
        refuse_used(out)
    with Tracker(is_on=options.tracking) as tracker, threadpool_limits(1):
        setup = set_up(source, options, executor)
        with claim(out, stem_of(source)) as folder, watch(folder):
            journal = Journal(folder, setup, started)
            with tracker.following(folder, journal.events):
                yield Session(setup, folder, journal, tracker)
