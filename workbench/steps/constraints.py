"""--monotone: checking what it names before a search, and testing the finished model for it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from workbench.api.errors import UserError, listed, unknown_name
from workbench.compose.ensemble import Ensemble
from workbench.data.posing.dataset import Dataset
from workbench.data.posing.problem import Problem
from workbench.fitting.context import SearchContext
from workbench.host.sources import PluginSource
from workbench.model.graph import Graph
from workbench.model.monotone import Violations, violations
from workbench.options.search import Options

SWEPT_ROWS = 200
SIGNS = {"+": 1, "-": -1}


def checked_directions(dataset: Dataset, monotone: Mapping[str, str]) -> dict[str, int]:
    """A column that --max-columns has left out cannot move the prediction at all."""
    if monotone and dataset.target.kind == "multiclass":
        raise UserError("--monotone needs two classes, or values: with more classes, no one way is up.")
    kinds = {column.name: column.kind for column in dataset.schema.columns}
    for name in monotone:
        if name not in kinds and not dataset.preparation.selection:
            raise unknown_name("feature", name, kinds, "those that are not dropped, for --monotone")
        if kinds.get(name, "number") not in ("number", "boolean"):
            raise UserError(
                f"--monotone needs numbers or booleans, and {name!r} is a column of the kind {kinds[name]}."
            )
    return {name: SIGNS[way] for name, way in monotone.items() if name in kinds}


def verify_monotone(
    context: SearchContext, options: Options, ensemble: Ensemble, graph: Graph
) -> tuple[dict[str, Any] | None, list[str]]:
    """What the summary says of --monotone, and any warnings about it."""
    found = None
    warnings = []
    if asked := context.problem.task.monotone:
        result = context.submit(_violations, ensemble.plugins, graph, asked).result()
        directions = {name: options.monotone[name] for name in asked}
        found = {"directions": directions, **asdict(result), "left_out": context.selected.unconstrained}
        if result.columns:
            warnings.append(f"The model breaks --monotone {_where(result)}. A plugin that says it keeps it does not.")
    if unused := [name for name in options.monotone if name not in asked]:
        warnings.append(
            f"--max-columns left out {listed(unused)}, so --monotone has nothing to bind there, and a near copy "
            "would be free. To keep a column, name it in --keep."
        )
    return found, warnings


def _violations(
    problem: Problem, plugins: Sequence[PluginSource], graph: Graph, monotone: Mapping[str, int]
) -> Violations:
    for source in plugins:
        source.load()
    return violations(problem, graph.predict, monotone, SWEPT_ROWS)


def _where(result: Violations) -> str:
    return f"in {listed(result.columns)}, for {result.broken_rows} of {result.rows} rows"
