"""The typed table itself, with the user's column names: for rules, and pipelines that do their own encoding."""

from typing import Any, Self

from workbench import View, hookimpl


class Unchanged:
    def fit(self, table: object, y: object) -> Self:
        return self

    def transform(self, table: Any) -> Any:
        return table


@hookimpl
def workbench_views() -> list[View]:
    return [View("table", lambda task: Unchanged(), keeps={"monotone"})]
