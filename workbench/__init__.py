"""From a table to a stacked ensemble, its report and its MLflow runs.

Only the names listed here are public. They are imported on first use, so that the command starts fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.api.errors import SearchError, UserError
    from workbench.api.hooks import hookimpl
    from workbench.api.losses import row_losses, solve_weights
    from workbench.api.records import Clusterer, ClusterTask, Combiner, Learner, Metric, Task, View
    from workbench.estimators import WorkbenchClassifier, WorkbenchRegressor
    from workbench.workflows.check import check_combiner, check_learner, check_metric
    from workbench.workflows.run import Run, load
    from workbench.workflows.search import search

_HOMES = {
    "api.errors": ["SearchError", "UserError"],
    "api.hooks": ["hookimpl"],
    "api.losses": ["row_losses", "solve_weights"],
    "api.records": ["ClusterTask", "Clusterer", "Combiner", "Learner", "Metric", "Task", "View"],
    "estimators": ["WorkbenchClassifier", "WorkbenchRegressor"],
    "workflows.check": ["check_combiner", "check_learner", "check_metric"],
    "workflows.run": ["Run", "load"],
    "workflows.search": ["search"],
}

__all__ = [
    "ClusterTask",
    "Clusterer",
    "Combiner",
    "Learner",
    "Metric",
    "Run",
    "SearchError",
    "Task",
    "UserError",
    "View",
    "WorkbenchClassifier",
    "WorkbenchRegressor",
    "check_combiner",
    "check_learner",
    "check_metric",
    "hookimpl",
    "load",
    "row_losses",
    "search",
    "solve_weights",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"workbench.{home}"), name)
    raise AttributeError(f"module 'workbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
