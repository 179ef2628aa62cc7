"""What a user may pass as a plugin: a file, a plugin object, a record, or a scikit-learn estimator."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from workbench.api.errors import UserError
from workbench.api.records import KINDS, Learner, Record, Task
from workbench.host.sources import File, Pickled, PluginSource


def as_records(items: Iterable[Any]) -> list[Any]:
    """The items, with a learner in place of each estimator. Estimators of one class are numbered."""
    converted: list[Any] = []
    for item in items:
        if hasattr(item, "fit"):
            learner = _as_learner(item)
            twins = sum(
                re.sub(r"\.\d+$", "", one.name) == learner.name for one in converted if isinstance(one, Learner)
            )
            item = replace(learner, name=f"{learner.name}.{twins + 1}") if twins else learner
        converted.append(item)
    return converted


def as_source(item: Any) -> PluginSource:
    if isinstance(item, File | Pickled):
        return item
    if isinstance(item, str | os.PathLike):
        return File.read(item)
    name = item.name if isinstance(item, Record) else getattr(item, "__name__", type(item).__name__)
    return Pickled.of(name, item)


def _as_learner(estimator: Any) -> Learner:
    from sklearn.base import clone, is_classifier, is_regressor
    from sklearn.compose import ColumnTransformer

    if isinstance(estimator, type):
        raise UserError(f"Pass an estimator, such as {estimator.__name__}(), and not its class.")
    steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    tasks = set(KINDS)
    if hasattr(estimator, "__sklearn_tags__"):
        tasks -= {"regression"} if is_classifier(estimator) else set()
        tasks &= {"regression"} if is_regressor(estimator) else tasks

    def build(trial: Any, task: Task) -> Any:
        return clone(estimator, safe=False)

    # A pipeline that starts by picking columns wants them under their own names.
    view = "table" if isinstance(steps[0], ColumnTransformer) else "dense"
    return Learner(type(steps[-1]).__name__, build, tasks=tasks, view=view)
