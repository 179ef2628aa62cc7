"""A run's events as MLflow runs: one parent, and a child for each member and each combiner's best composition."""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from filelock import FileLock
from mlflow.entities import Metric, Param

from workbench.store.events import Event
from workbench.store.files import read_json, write_json
from workbench.store.folder import COMPOSITIONS, MODEL, REPORT, SUMMARY
from workbench.tracking.environment import database_of, run_url, without_password
from workbench.tracking.pyfunc import log_model
from workbench.tracking.tracker import ADDRESS

EXPERIMENT = "workbench"
MEMBER_STATUSES = {"finished": "FINISHED", "dropped": "KILLED", "late": "KILLED", "failed": "FAILED", "lost": "FAILED"}
SCORES = ["validation_score", "loss", "fit_seconds", "diversity", "objective"]
TOTALS = ["expected_score", "standard_error", "validation_score", "baseline_score", "diversity", "seconds"]


class Recorder:
    def __init__(self, folder: Path, uri: str) -> None:
        self._folder, self._uri = folder, uri
        self._children: dict[str, str] = {}
        self._parent = self._experiment = ""
        self._status = "KILLED"  # unless an event says otherwise
        self._clock = 0
        mlflow.set_tracking_uri(uri)

    def record(self, event: Event) -> None:
        if handle := getattr(self, f"_on_{event['event']}", None):
            self._clock = int(1000 * event["time"])
            handle(event)

    def close(self) -> None:
        if self._parent:
            self._client.set_terminated(self._parent, self._status)

    def _on_started(self, event: Event) -> None:
        database = database_of(self._uri)
        # Two processes that both create the database, or the experiment, break each other.
        with FileLock(f"{database}.lock") if database else nullcontext():
            self._client = mlflow.MlflowClient(self._uri)
            self._experiment = self._find_experiment(event["options"]["experiment"] or EXPERIMENT, database)
        tags = {"workbench.kind": event["command"], "workbench.folder": str(self._folder)}
        run = self._client.create_run(self._experiment, self._clock, tags, run_name=self._folder.name)
        self._parent = run.info.run_id
        url = run_url(self._uri, self._experiment, self._parent)
        write_json(
            self._folder / ADDRESS, {"tracking_uri": without_password(self._uri), "run_id": self._parent, "url": url}
        )
        given = {name: value for name, value in event["options"].items() if value not in (None, [], {})}
        found = {name: event[name] for name in ("data", "target", "task", "metric", "rows", "splits")}
        self._log(self._parent, params=given | found | {"data_digest": event["fingerprints"]["data"]})

    def _on_member(self, event: Event) -> None:
        tags = {"workbench.learner": event["learner"], "workbench.status": event["status"]}
        if event["reason"]:
            tags["mlflow.note.content"] = tags["workbench.reason"] = event["reason"]
        recipe = {name: event[name] for name in ("learner", "view", "seed", "columns") if event.get(name) is not None}
        self._add_child("member", event, tags, event.get("settings", {}) | recipe, MEMBER_STATUSES[event["status"]])

    def _on_composition(self, event: Event) -> None:
        params = event["settings"] | {"combiner": event["combiner"], "members": ", ".join(event["weights"])}
        self._add_child("composition", event, {"workbench.combiner": event["combiner"]}, params, "FINISHED")

    def _on_standing(self, event: Event) -> None:
        scores = {"ensemble_score": event["score"], "best_member_score": event["best_score"]}
        self._log(self._parent, scores, step=len(self._children))

    def _on_model(self, event: Event) -> None:
        for name, weight in (event["weights"] | event["blend"]).items():
            self._log(self._children[name], {"weight": weight}, step=1)
        trials = pd.DataFrame(read_json(self._folder / COMPOSITIONS))
        if len(trials):
            self._client.log_table(self._parent, trials.astype({"settings": str, "weights": str}), "compositions.json")
        log_model(self._parent, self._folder / MODEL)

    def _on_comparison(self, event: Event) -> None:
        self._client.log_table(self._parent, pd.DataFrame(event["rows"]), "comparison.json")
        for row in event["rows"]:
            scores = {name: value for name, value in row.items() if name not in ("name", "kind", "verdict")}
            tags = {"workbench.verdict": row["verdict"]}
            name = f"{row['name']} ({row['kind']})"
            self._add_child("contender", {"name": name}, tags, {row["kind"]: row["name"]}, "FINISHED")
            self._log(self._children[name], scores)

    def _on_finished(self, event: Event) -> None:
        summary = read_json(self._folder / SUMMARY)
        self._log(self._parent, {name: summary.get(name) for name in TOTALS})
        for name in (SUMMARY, REPORT):
            if (self._folder / name).exists():
                self._client.log_artifact(self._parent, str(self._folder / name))
        self._status = "FINISHED"

    def _on_failed(self, event: Event) -> None:
        if self._parent:
            self._client.set_tag(self._parent, "mlflow.note.content", event["reason"])
        self._status = "FAILED"

    def _find_experiment(self, name: str, database: Path | None) -> str:
        if experiment := self._client.get_experiment_by_name(name):
            if experiment.lifecycle_stage == "deleted":
                raise RuntimeError(f"The experiment {name!r} is deleted. Restore it, or change --experiment.")
            return experiment.experiment_id
        # By default, artifacts would go under the working folder, wherever the database is.
        location = (database.parent / "mlruns" / _key(name)).as_uri() if database else None
        return self._client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})

    def _add_child(self, kind: str, event: Event, tags: dict[str, str], params: dict[str, Any], status: str) -> None:
        tags |= {"mlflow.parentRunId": self._parent, "workbench.kind": kind}
        began = self._clock - int(1000 * event.get("fit_seconds", 0))
        child = self._client.create_run(self._experiment, began, tags, run_name=event["name"]).info.run_id
        self._children[event["name"]] = child
        scores = {name: event.get(name) for name in SCORES}
        self._log(child, scores | ({"weight": 0.0} if "loss" in event else {}), params)
        if event.get("findings"):
            self._client.log_table(child, pd.DataFrame(event["findings"]), "findings.json")
        self._client.set_terminated(child, status, self._clock)

    def _log(
        self, run: str, metrics: dict[str, Any] | None = None, params: dict[str, Any] | None = None, step: int = 0
    ) -> None:
        keyed = {_key(name): str(value)[:6000] for name, value in (params or {}).items()}
        self._client.log_batch(
            run,
            [Metric(name, value, self._clock, step) for name, value in (metrics or {}).items() if value is not None],
            [Param(name, value) for name, value in keyed.items()],
        )


def _key(name: str) -> str:
    """One key that MLflow refuses would lose its whole batch."""
    return re.sub(r"[^\w -]", "_", name)[:250].strip() or "_"
