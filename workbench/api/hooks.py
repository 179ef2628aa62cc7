"""The hooks that a plugin may implement. Each returns a list of records."""

import pluggy

from workbench.api.records import Clusterer, Combiner, Learner, Metric, View

hookspec = pluggy.HookspecMarker("workbench")
hookimpl = pluggy.HookimplMarker("workbench")


@hookspec
def workbench_learners() -> list[Learner] | None:
    """Offer ways to build members."""


@hookspec
def workbench_combiners() -> list[Combiner] | None:
    """Offer ways to join members' predictions."""


@hookspec
def workbench_views() -> list[View] | None:
    """Offer ways to turn the typed table into a matrix."""


@hookspec
def workbench_metrics() -> list[Metric] | None:
    """Offer scores for `--metric`."""


@hookspec
def workbench_clusterers() -> list[Clusterer] | None:
    """Offer ways to group rows, for `workbench cluster`."""
