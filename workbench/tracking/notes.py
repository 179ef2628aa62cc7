"""Runs' descriptions, and where they lead. They are Markdown, so users' text goes only into code blocks."""

import json
import textwrap
from pathlib import Path

from workbench.api import shell
from workbench.api.aliases import Json
from workbench.tracking.environment import TRAINING_VIEW

NOTE = "mlflow.note.content"
COLUMNS = ["validation_score", "loss", "weight"]
CLUSTER_COLUMNS = ["distance", "n_clusters"]
FRONT_COLUMNS = ["latency_ms", "validation_score", "diversity"]
WITH_FRONT = ("search", "blend")
MADE_FROM = {"blend": "Blended from", "refit": "Refitted from", "distill": "Distilled from"}


def shared_views(run_id: str, start: Json) -> dict[str, str]:
    """An experiment's tags, in which the UI keeps shared views. Its usual table shows no scores."""

    def view(condition: str, columns: list[str], param: str, is_rising: bool) -> str:
        metrics = [f"metrics.`{name}`" for name in columns]
        shown = {"selectedColumns": [*metrics, f"params.`{param}`"], "orderByKey": metrics[0], "orderByAsc": is_rising}
        return json.dumps({"searchFilter": f"tags.mlflow.parentRunId = '{run_id}' and {condition}"} | shown)

    columns = CLUSTER_COLUMNS if start["command"] == "cluster" else COLUMNS
    views = {run_id: view("tags.workbench.kind = 'member'", columns, "learner", not start.get("greater_is_better"))}
    if start["command"] in WITH_FRONT:
        views[f"{run_id}-front"] = view("tags.workbench.front = 'True'", FRONT_COLUMNS, "members", True)
    return {f"mlflow.sharedViewState.{key}": saved for key, saved in views.items()}


def parent_note(experiment: str, run_id: str, command: str, sources: list[Json]) -> str:
    def link(key: str) -> str:
        return f"#/experiments/{experiment}/runs?viewStateShareKey={key}&{TRAINING_VIEW}"

    lines = [f"[This run's members, the best first]({link(run_id)})"]
    if command in WITH_FRONT:
        lines.append(f"[The points of its front, the fastest first]({link(f'{run_id}-front')})")
    for source in sources:
        lines += [f"{MADE_FROM.get(command, 'Made from')} {_link(source['run_id'])}:", as_code(str(source["folder"]))]
    return "\n\n".join(lines)


def member_note(folder: Path, name: str) -> str:
    command = shell.join(["workbench", "predict", str(folder), "FILE", "--member", name])
    return f"To predict with this member alone:\n\n{as_code(command)}"


def as_code(text: str) -> str:
    return textwrap.indent(text, "    ")


def _link(run_id: str | None) -> str:
    return f"[run {run_id}](#/runs/{run_id})" if run_id else "a run that MLflow does not have"
