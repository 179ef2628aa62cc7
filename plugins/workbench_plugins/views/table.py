"""The typed table itself, with the user's column names: for rules, and pipelines that do their own encoding."""

from sklearn.preprocessing import FunctionTransformer

from workbench import View, hookimpl


@hookimpl
def workbench_views() -> list[View]:
    return [View("table", lambda task: FunctionTransformer(), keeps={"monotone"})]
