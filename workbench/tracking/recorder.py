"""A run's events as MLflow runs: one parent, and a child for each member, each point of the front, and each
combiner's best composition.

Every follower reads the events from the first, and writes only what MLflow lacks.
"""

import hashlib
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path

import pandas as pd
from mlflow.entities import Dataset, DatasetInput

from workbench.api.aliases import ReadOnlyJson
from workbench.data.quoting import summary_without_cells, without_cells
from workbench.store.events import Event, read_events
from workbench.store.files import read_json, to_json, write_json
from workbench.store.folder import COMPOSITIONS, MODEL, REPORT, SUMMARY, TABLES
from workbench.store.pool import Pool
from workbench.tracking.environment import run_url, without_password
from workbench.tracking.experiment import connect, experiment_name, find_experiment
from workbench.tracking.notes import NOTE, as_code, member_note, parent_note, shared_views
from workbench.tracking.outgoing import copy_results, members_held_back
from workbench.tracking.predictions import OutOfFold
from workbench.tracking.publishing import newest_model, publish
from workbench.tracking.runs import FRONT, Curve, LoggedRun, RunTree
from workbench.tracking.tracker import ADDRESS, with_address

EXPERIMENT = ".mlflow-experiment.json"  # so that resuming and syncing find the run again
WRITTEN = "workbench.events"  # the parent's tag: MLflow has at least this many events
ENDINGS = {"finished": "FINISHED", "failed": "FAILED", "stopped": "KILLED"}
STATUSES = {"finished": "FINISHED", "dropped": "KILLED", "late": "KILLED"}  # a member with any other has FAILED
FACTS = ["data", "target", "task", "metric", "rows", "splits"]
SCORES = ["validation_score", "loss", "fit_seconds", "diversity", "objective", "latency_ms", "megabytes"]
TOTALS = ["expected_score", "standard_error", "validation_score", "baseline_score", "diversity", "seconds"]
TOTALS += ["latency_ms"]
RESULTS = [REPORT, "importance.png", "importance.svg", TABLES]
MOST_POINTS = 40  # on a curve


class Recorder:
    def __init__(self, folder: Path, uri: str, *, may_send_rows: bool = False) -> None:
        self._folder = folder
        self._uri = uri
        self._may_send_rows = may_send_rows
        self._start: Event = {}
        self._ending: Event = {}
        self._events = self._members = self._written = self._clock = 0

    def record(self, event: Event) -> None:
        kind = event["event"]
        self._clock = int(1000 * event["time"])
        self._events += 1
        if kind == "member":
            self._members += 1
        if kind == "started":
            self._ending = {}
            if not self._start:  # a resumed search goes on in the same run
                self._open(event)
        elif kind in ENDINGS:
            self._ending = self._ending or event  # a resumption that was refused changes nothing
        elif self._start and self._events > self._written:
            handle = getattr(self, f"_on_{kind}", None)
            if handle:
                handle(event)
                if kind not in ("member", "composition"):  # those are known by their names
                    self._parent.log(self._clock, tags={WRITTEN: self._events})

    def close(self) -> None:
        if not self._start:
            return
        summary = read_json(self._folder / SUMMARY) if (self._folder / SUMMARY).exists() else {}
        if summary:
            sent = summary_without_cells(with_address(summary, self._address))
            self._client.log_text(self._parent.id, to_json(sent, 2), SUMMARY)
        self._upload(RESULTS)
        ending = {"workbench.status": without_cells(self._ending.get("reason") or self._ending.get("event", "killed"))}
        model = newest_model(self._client, self._tree.experiment, self._parent.id)
        totals = {name: summary.get(name) for name in TOTALS}
        self._parent.log(self._clock, totals, tags=ending, model=model.model_id if model else None)
        self._parent.end(ENDINGS[self._ending.get("event", "stopped")], self._clock)

    def _open(self, start: Event) -> None:
        client = connect(self._uri)  # first, so that a failure leaves the recorder unopened
        self._pool = Pool(self._folder)
        self._client = client
        self._start = start
        memo = self._folder / EXPERIMENT
        name = experiment_name(
            self._client, start["options"].get("experiment"), read_json(memo) if memo.exists() else None
        )
        write_json(memo, name)
        identity = hashlib.sha256(to_json(start).encode()).hexdigest()[:16]  # which survives moving the folder
        experiment = find_experiment(self._client, name)
        self._tree = RunTree(self._client, experiment, identity, self._folder.name, self._clock)
        self._parent = self._tree.parent
        self._written = int(self._tree.tags.get(WRITTEN, 0))
        url = run_url(self._uri, self._tree.experiment, self._parent.id)
        self._address = {"tracking_uri": without_password(self._uri), "run_id": self._parent.id, "url": url}
        write_json(self._folder / ADDRESS, self._address)
        self._out_of_fold = OutOfFold(self._pool, start)
        if not self._written:
            self._introduce(start)

    def _introduce(self, start: Event) -> None:
        digest = start["fingerprints"]["data"]
        sources = start.get("sources") or []
        dataset = Dataset(str(start["data"]), digest[:16], "local", to_json({"uri": start["data"]}))
        self._client.log_inputs(self._parent.id, [DatasetInput(dataset)])
        params = start["options"] | {name: start[name] for name in FACTS if name in start} | {"data_digest": digest}
        tags = {"workbench.kind": start["command"], "workbench.folder": self._folder, WRITTEN: self._events}
        for view in shared_views(self._parent.id, start).items():
            self._client.set_experiment_tag(self._tree.experiment, *view)
        tags[NOTE] = parent_note(self._tree.experiment, self._parent.id, start["command"], sources)
        if sources:
            tags["workbench.sources"] = ",".join(source["run_id"] for source in sources if source["run_id"])
        given = {name: value for name, value in params.items() if value not in (None, [], {})}
        self._parent.log(self._clock, params=given, tags=tags)

    def _on_member(self, event: Event) -> None:
        name = event["name"]
        if not self._tree.lacks(name, self._clock):
            return
        status = STATUSES.get(event["status"], "FAILED")
        can_predict = status == "FINISHED" and self._start["command"] not in ("compare", "cluster")
        tags = {"workbench.learner": event["learner"], "workbench.status": event["status"]}
        if reason := without_cells(event.get("reason") or ""):
            tags |= {"workbench.reason": reason, NOTE: as_code(reason)}
        elif can_predict and event.get("view") != "none":
            tags[NOTE] = member_note(self._folder, name)
        recipe = {key: event[key] for key in ("learner", "view", "seed", "columns") if event.get(key) is not None}
        curves = {f"{key}_loss": _thinned(curve) for key, curve in event.get("curves", {}).items()}
        curves["fold_score"] = list(enumerate(event.get("fold_scores", [])))
        with self._adding("member", event, status) as child:
            params = (event.get("settings") or {}) | recipe
            child.log(self._clock, _scores_of(event), curves=curves, params=params, tags=tags)
            file = self._out_of_fold.file_of(name) if can_predict else None
            if file:
                self._client.log_text(child.id, file[1], file[0])
            if event.get("findings"):
                child.set_table("findings.json", pd.DataFrame(event["findings"]))

    def _on_composition(self, event: Event) -> None:
        if self._tree.lacks(event["name"], self._clock):
            params = event["settings"] | {"combiner": event["combiner"], "members": ", ".join(event["weights"])}
            child_tags = {"workbench.combiner": event["combiner"], FRONT: event.get("on_front", False)}
            with self._adding("composition", event) as child:
                child.log(self._clock, _scores_of(event), params=params, tags=child_tags)
                child.is_on_front = child_tags[FRONT]

    def _on_standing(self, event: Event) -> None:
        scores = {"ensemble_score": event["score"], "best_member_score": event["best_score"]}
        self._parent.log(self._clock, curves={name: [(self._members, score)] for name, score in scores.items()})

    def _on_model(self, event: Event) -> None:
        facts = {name: str(self._start[name]) for name in FACTS if name in self._start} | {"run": self._folder.name}
        if self._may_send_rows or not members_held_back(self._folder / MODEL, self._uri):
            publish(self._client, self._tree.experiment, self._parent.id, self._folder / MODEL, facts)
        announced = {one["name"] for one in read_events(self._folder) if one.get("status") == "finished"}
        for member in self._pool.members():
            if member["name"] not in announced:  # a kill can come between saving a member and announcing it
                self._on_member(member | {"status": "finished"})
        self._tree.reweigh(event["blend"] | event["weights"], self._clock)
        self._tree.keep_on_front(event.get("front", []), self._clock)
        trials = read_json(self._folder / COMPOSITIONS) if (self._folder / COMPOSITIONS).exists() else []
        if trials:
            self._parent.set_table("compositions.json", pd.DataFrame(trials).astype({"settings": str, "weights": str}))

    def _on_comparison(self, event: Event) -> None:
        self._parent.set_table("comparison.json", pd.DataFrame(event["rows"]))
        for row in event["rows"]:
            name = f"{row['name']} ({row['kind']})"
            params = {row["kind"]: row["name"]}
            if self._tree.lacks(name, self._clock):
                with self._adding("contender", {"name": name}) as child:
                    child.log(self._clock, row, params=params, tags={"workbench.verdict": row["verdict"]})

    def _on_artifacts(self, event: Event) -> None:
        self._upload(event.get("files", []))
        self._parent.log(self._clock, event.get("scores", {}))

    def _adding(self, kind: str, event: Event, status: str = "FINISHED") -> AbstractContextManager[LoggedRun]:
        began = self._clock - int(1000 * (event.get("fit_seconds") or 0))
        return self._tree.adding(event["name"], {"workbench.kind": kind}, status, began, self._clock)

    def _upload(self, names: list[str]) -> None:
        with tempfile.TemporaryDirectory() as outgoing:
            copy_results(self._folder, names, Path(outgoing))
            self._client.log_artifacts(self._parent.id, outgoing)


def _scores_of(event: Event) -> ReadOnlyJson:
    weight = {"weight": 0.0} if "loss" in event else {}
    return {name: event.get(name) for name in SCORES} | weight | event.get("scores", {})


def _thinned(curve: Curve) -> Curve:
    """Evenly spaced points, with the first and the last."""
    indices = {round(step * (len(curve) - 1) / (MOST_POINTS - 1)) for step in range(MOST_POINTS)}
    return [point for index, point in enumerate(curve) if index in indices]
