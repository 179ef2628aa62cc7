"""What a new run owes for the choices that earlier runs made on its rows.

It sees only the members and compositions that it was given, so it cannot measure how much choosing those flatters.
"""

from collections.abc import Mapping
from typing import Any

from workbench.compose.ensemble import Ensemble
from workbench.model.scoring import direction
from workbench.runs.merging import Origin
from workbench.steps.problem import Setup
from workbench.store.damage import UNREADABLE
from workbench.store.files import read_json
from workbench.store.folder import SUMMARY
from workbench.store.pool import Pool


def flattery_of(summary: Mapping[str, Any]) -> float:
    """By how much a run's validation score was found to be too good."""
    validated, expected = summary["validation_score"], summary["expected_score"]
    if validated is None or expected is None:
        return 0.0
    return max((validated - expected) * (1 if summary["greater_is_better"] else -1), 0.0)


def inherited_flattery(setup: Setup, ensemble: Ensemble, origins: Mapping[str, Origin]) -> float:
    """Each member brings that of the run that it comes from, by its weight."""
    sign, total = direction(setup.context.problem.task.metric), 0.0
    edge = max(sign * (ensemble.blend.score - setup.baseline), 0.0)
    for name, weight in ensemble.weights.items():
        if stored_as := origins[name].stored_as:
            total += weight * _in_this_metric(stored_as[0], setup, edge)
    return total


def _in_this_metric(source: Pool, setup: Setup, edge: float) -> float:
    """In another metric, the score loses the same share of its `edge` over a constant guess."""
    try:
        summary = read_json(source.run / SUMMARY)
    except UNREADABLE:  # a search that was killed has chosen nothing
        return 0.0
    if not (flattery := flattery_of(summary)):
        return 0.0
    has_same_costs = source.details["options"].get("cost") == setup.options.stored().get("cost")
    if summary["metric"] == setup.context.problem.task.metric.name and has_same_costs:
        return flattery
    former_edge = abs(summary["validation_score"] - summary["baseline_score"])
    return edge * flattery / max(former_edge, flattery)
