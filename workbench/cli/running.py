"""What the commands that make a run share: starting the workers, and showing the result."""

from collections.abc import Callable
from typing import Any


def make_run(given: dict[str, Any], workflow: Callable[..., Any]) -> None:
    """`workflow(given, executor, watch)` does its own imports, so that the workers start during those."""
    from workbench.workflows.workers import open_executor

    as_json = given.pop("json", False)
    with open_executor(given) as executor:
        from workbench.cli.display import watch
        from workbench.cli.screen import show_run
        from workbench.store.files import to_json

        finished = workflow(given, executor, watch)
    if as_json:
        print(to_json(finished.summary, indent=2))
    else:
        show_run(finished.folder, finished.summary)
