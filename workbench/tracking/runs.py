"""A parent run and its children. Writing the same thing twice changes nothing, so any step can be done again."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from workbench.tracking.experiment import as_key

IDENTITY = "workbench.id"
FRONT = "workbench.front"
PARENT = "mlflow.parentRunId"
LONGEST_VALUE = 6000
NOTHING: Mapping[str, Any] = {}

Curve = Sequence[tuple[int, float | None]]  # steps, each with its value


@dataclass
class LoggedRun:
    """This is one run in MLflow. Clocks are in milliseconds."""

    client: MlflowClient
    id: str
    status: str
    ended: int
    is_deleted: bool
    weight: float
    is_on_front: bool

    @classmethod
    def of(cls, client: MlflowClient, run: Run) -> Self:
        info = run.info
        weight = run.data.metrics.get("weight", 0.0)
        is_deleted = info.lifecycle_stage == "deleted"
        is_on_front = run.data.tags.get(FRONT) == "True"
        return cls(client, info.run_id, info.status, info.end_time or 0, is_deleted, weight, is_on_front)

    def log(
        self,
        clock: int,
        scores: Mapping[str, float | None] = NOTHING,
        *,
        curves: Mapping[str, Curve] = NOTHING,
        params: Mapping[str, object] = NOTHING,
        tags: Mapping[str, object] = NOTHING,
        model: str | None = None,
    ) -> None:
        """Log all of these in one batch. With a `model`, the scores are that one's too."""
        points = {name: [(0, value)] for name, value in scores.items()} | dict(curves)
        metrics = [
            Metric(as_key(name), value, clock, step, model_id=model)
            for name, curve in points.items()
            for step, value in curve
            if isinstance(value, int | float)
        ]
        keyed = {as_key(name): str(value)[:LONGEST_VALUE] for name, value in params.items()}
        labels = [RunTag(name, str(value)[:LONGEST_VALUE]) for name, value in tags.items()]
        self.client.log_batch(self.id, metrics, [Param(*pair) for pair in keyed.items()], labels)

    def set_table(self, name: str, table: pd.DataFrame) -> None:
        """The run's one table. MLflow's own `log_table` would append to it."""
        self.client.log_text(self.id, table.to_json(orient="split", index=False), name)
        self.client.set_tag(self.id, "mlflow.loggedArtifacts", json.dumps([{"path": name, "type": "table"}]))

    def end(self, status: str, clock: int) -> None:
        self.client.set_terminated(self.id, status, clock)
        self.status = status
        self.ended = clock


class RunTree:
    """Finds what MLflow already has of the run with this identity, or else starts it."""

    def __init__(self, client: MlflowClient, experiment: str, identity: str, name: str, clock: int) -> None:
        self.client = client
        self.experiment = experiment
        self.children: dict[str, LoggedRun] = {}
        if run := next(self._search(IDENTITY, identity, ViewType.ACTIVE_ONLY), None):
            client.update_run(run.info.run_id, "RUNNING")
            found = self._search(PARENT, run.info.run_id, ViewType.ALL)
            self.children = {child.info.run_name: LoggedRun.of(client, child) for child in found}
        else:
            run = client.create_run(experiment, clock, {IDENTITY: identity}, name)
        self.parent = LoggedRun.of(client, run)
        self.tags = run.data.tags

    def lacks(self, name: str, clock: int) -> bool:
        """Whether there is still work to do for a child that ended then."""
        child = self.children.get(name)
        if not child:
            return True
        if child.status == "RUNNING":
            return not child.is_deleted
        return child.status != "FINISHED" and child.ended < clock  # a resumed search tries its name again

    @contextmanager
    def adding(self, name: str, tags: dict[str, str], status: str, began: int, ended: int) -> Iterator[LoggedRun]:
        """A child counts as whole only once it has its status."""
        child = self.children.get(name)
        if child and child.status != "RUNNING":
            self.client.delete_run(child.id)
        if not child or child.status != "RUNNING":
            run = self.client.create_run(self.experiment, began, tags | {PARENT: self.parent.id}, name)
            child = self.children[name] = LoggedRun.of(self.client, run)
        yield child
        child.end(status, ended)

    def reweigh(self, weights: Mapping[str, float], clock: int) -> None:
        """Children that are not named go back to no weight."""
        for name, child in self.children.items():
            weight = weights.get(name, 0.0)
            if weight != child.weight and not child.is_deleted:
                child.log(clock, {"weight": weight})
                child.weight = weight

    def keep_on_front(self, names: Collection[str], clock: int) -> None:
        """The rest are from before a search was resumed."""
        for name, child in self.children.items():
            if child.is_on_front and name not in names and not child.is_deleted:
                child.log(clock, tags={FRONT: False})
                child.is_on_front = False

    def _search(self, tag: str, value: str, view: int) -> Iterator[Run]:
        """Yield the runs whose tag has this value, the newest last."""
        token = None
        while True:
            query = f"tags.`{tag}` = '{value}'"
            order = ["start_time ASC"]
            page = self.client.search_runs([self.experiment], query, view, 200, order, token)
            yield from page
            token = page.token
            if not token:
                return
