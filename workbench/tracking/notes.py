"""Runs' descriptions, and where they lead. They are Markdown, so users' text goes only into code blocks."""

import json
import textwrap
from pathlib import Path
from typing import Any

from workbench.api import shell
from workbench.tracking.environment import TRAINING_VIEW

NOTE = "mlflow.note.content"
COLUMNS = ["validation_score", "loss", "weight"]
CLUSTER_COLUMNS = ["distance", "n_clusters"]
MADE_FROM = {"blend": "Blended from", "refit": "Refitted from", "distill": "Distilled from"}


def members_view(run_id: str, start: dict[str, Any]) -> tuple[str, str]:
    """An experiment's tag, in which the UI keeps a shared view. Its usual table shows no scores."""
    metrics = [f"metrics.`{name}`" for name in (CLUSTER_COLUMNS if start["command"] == "cluster" else COLUMNS)]
    view = {
        "searchFilter": f"tags.mlflow.parentRunId = '{run_id}' and tags.workbench.kind = 'member'",
        "selectedColumns": [*metrics, "params.`learner`"],
        "orderByKey": metrics[0],
        "orderByAsc": not start.get("greater_is_better"),
    }
    return f"mlflow.sharedViewState.{run_id}", json.dumps(view)


def parent_note(experiment: str, run_id: str, command: str, sources: list[dict[str, Any]]) -> str:
    members = f"#/experiments/{experiment}/runs?viewStateShareKey={run_id}&{TRAINING_VIEW}"
    lines = [f"[This run's members, the best first]({members})"]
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
