"""All that the report is drawn from, read from a run's folder."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from workbench.explain.findings import Findings, Tables, save_tables
from workbench.explain.history import history_tables
from workbench.model.folder import MANIFEST
from workbench.store.damage import UNREADABLE
from workbench.store.events import read_events
from workbench.store.files import read_json
from workbench.store.folder import COMPOSITIONS, MODEL, SUMMARY
from workbench.store.pool import Pool

# Older runs lack these keys.
OPTIONAL = "has_learnt evidence beats_best_member evaluation validation command interval_coverage light refit teacher"
OPTIONAL += " costs quantiles quantile_coverage monotone column_selection drift"


@dataclass(frozen=True)
class ReportData:
    name: str
    summary: dict[str, Any]
    manifest: dict[str, Any]
    leaderboard: list[dict[str, Any]]
    tables: Tables
    notes: list[str]

    @classmethod
    def gather(cls, folder: Path) -> Self:
        """The tables that need no measuring are made here, and saved beside the others."""
        summary, findings = dict.fromkeys(OPTIONAL.split()) | read_json(folder / SUMMARY), Findings.load(folder)
        leaderboard = Pool(folder).leaderboard()
        tables = history_tables(read_events(folder), summary["seconds"])
        tables["members"] = _members(leaderboard)
        if (selection := summary["column_selection"]) and selection["curve"]:
            tables["score_by_columns"] = pd.DataFrame(selection["curve"], dtype=float).astype({"columns": int})
        with suppress(*UNREADABLE):  # that costs only their chart
            if trials := read_json(folder / COMPOSITIONS):
                tables["compositions"] = _compositions(summary, trials)
        save_tables(folder, tables)
        manifest = read_json(folder / MODEL / MANIFEST)
        return cls(folder.name, summary, manifest, leaderboard, findings.tables | tables, findings.notes)

    @property
    def loss(self) -> str:
        return self.summary["loss"].replace("_", " ")

    @property
    def score(self) -> str:
        """The metric, as an axis names it."""
        return f"{self.summary['metric']} ({'higher' if self.summary['greater_is_better'] else 'lower'} is better)"


def _members(leaderboard: list[dict[str, Any]]) -> pd.DataFrame:
    keys = ["name", "learner", "view", "weight", "validation_score", "loss", "fit_seconds", "bytes"]
    return pd.DataFrame(leaderboard, columns=keys)


def _compositions(summary: dict[str, Any], trials: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(trials, columns=["name", "combiner", "validation_score", "loss", "diversity"])
    table = table.astype({"validation_score": float})
    scores = table["validation_score"] * (1 if summary["greater_is_better"] else -1)
    scores = scores[table.assign(score=scores).sort_values(["diversity", "score"], ascending=False).index].dropna()
    front = scores.index[scores > scores.cummax().shift(fill_value=float("-inf"))]
    chosen = [one["name"] for one in summary["compositions"] if one["weight"]]
    return table.assign(on_front=table.index.isin(front), in_model=table["name"].isin(chosen))
