"""What a user may pass as a plugin: a file, a plugin object, a record, or a scikit-learn estimator."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from workbench.api.errors import UserError
from workbench.api.records import DEFAULT_VIEW, KINDS, TABLE_VIEW, Learner, Record, Task
from workbench.host.sources import File, Pickled, PluginSource

# scikit-learn's classes and base classes that keep training rows. They go by name, so that none has to be imported.
STORING_ROWS = {
    *("NeighborsBase", "KNNImputer", "BaseLabelPropagation"),
    *("BaseLibSVM", "KernelRidge", "GaussianProcessClassifier", "GaussianProcessRegressor"),
    *("KernelPCA", "Nystroem", "Isomap", "LocallyLinearEmbedding"),
}


def as_records(items: Iterable[Any]) -> list[Any]:
    """The items, with a learner in place of each estimator. Estimators of one class are numbered."""
    converted: list[Any] = []
    for item in items:
        if hasattr(item, "fit"):
            learner = _as_learner(item)
            earlier = [re.sub(r"\.\d+$", "", one.name) for one in converted if isinstance(one, Learner)]
            twins = earlier.count(learner.name)
            item = replace(learner, name=f"{learner.name}.{twins + 1}") if twins else learner
        converted.append(item)
    return converted


def as_source(item: object) -> PluginSource:
    if isinstance(item, File | Pickled):
        return item
    if isinstance(item, str | os.PathLike):
        return File.read(item)
    name = item.name if isinstance(item, Record) else getattr(item, "__name__", type(item).__name__)
    return Pickled.of(name, item)


def is_known_to_store_rows(estimator: object) -> bool:
    """Whether it is one of scikit-learn's that keep training rows, or has one among its steps or parameters."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    classes = {base for part in [estimator, *parameters.values()] for base in type(part).__mro__}
    return any(one.__module__.startswith("sklearn.") and one.__name__ in STORING_ROWS for one in classes)


def _as_learner(estimator: Any) -> Learner:
    from sklearn.base import clone, is_classifier, is_regressor
    from sklearn.compose import ColumnTransformer

    if isinstance(estimator, type):
        raise UserError(f"Pass an estimator, such as {estimator.__name__}(), and not its class.")
    steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    tasks = set(KINDS)
    if hasattr(estimator, "__sklearn_tags__"):
        if is_classifier(estimator):
            tasks -= {"regression"}
        if is_regressor(estimator):
            tasks &= {"regression"}

    def build(trial: Any, task: Task) -> Any:
        return clone(estimator, safe=False)

    # A pipeline that starts by picking columns wants them under their own names.
    view = TABLE_VIEW if isinstance(steps[0], ColumnTransformer) else DEFAULT_VIEW
    return Learner(
        type(steps[-1]).__name__, build, tasks=tasks, view=view, stores_rows=is_known_to_store_rows(estimator)
    )
