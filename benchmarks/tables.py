"""The tables of a benchmark: any folder of CSV files, each split 75/25 unless it brings its own folds."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}
FOLD = "test_fold"  # a column that is no feature
SMALLEST_CLASS = 10  # some peers drop smaller ones unasked
MOST_CLASSES = 10  # of a numeric target


@dataclass(frozen=True)
class Table:
    name: str
    path: Path
    target: str
    task: str
    suite: str = ""

    def read(self) -> pd.DataFrame:
        rows = pd.read_csv(self.path)
        if self.target not in rows:
            raise SystemExit(f"{self.path} has no column {self.target!r}, only: {', '.join(rows)}.")
        if self.task == "regression" or FOLD in rows:
            return rows
        rows = rows[rows[self.target].map(rows[self.target].value_counts()) >= SMALLEST_CLASS]
        if rows[self.target].nunique() < 2:
            raise SystemExit(
                f"In {self.path}, {self.target!r} does not have two classes of {SMALLEST_CLASS} rows. "
                "Give the target and the task in datasets.json."
            )
        return rows

    def split(self, seed: int) -> list[pd.DataFrame]:
        rows = self.read()
        if FOLD in rows:
            is_test = rows.pop(FOLD) == seed
            return [rows[~is_test], rows[is_test]]
        classes = None if self.task == "regression" else rows[self.target]
        return train_test_split(rows, test_size=0.25, random_state=seed, stratify=classes)

    def error(self, metric: str, truth: pd.Series, predictions: pd.DataFrame) -> float:
        """Lower is better, and 0 is perfect. `predictions` has the columns that `workbench predict` writes."""
        if metric == "rmse":
            return root_mean_squared_error(truth, predictions[self.target])
        if metric == "accuracy":
            return float(np.mean(truth.to_numpy() != predictions[self.target].to_numpy()))
        known = [name.removeprefix("proba_") for name in predictions if name.startswith("proba_")]
        classes = sorted({*(truth := truth.astype(str)), *known})  # a fold may lack a rare class
        probabilities = predictions[[f"proba_{label}" for label in classes]].to_numpy()
        if metric == "roc_auc":
            return 1 - roc_auc_score(truth == classes[1], probabilities[:, 1])
        return log_loss(truth, probabilities / probabilities.sum(axis=1, keepdims=True), labels=classes)


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="CSV files, and optionally a datasets.json that describes them")
    parser.add_argument("--on", default="", help="names or suites, with commas; default: all")


def find_tables(folder: Path, wanted: str) -> list[Table]:
    """datasets.json may give each `name` a `target`, `task` and `suite`. Else the target is the last column."""
    index = folder / "datasets.json"
    described = {one["name"]: one for one in json.loads(index.read_text())} if index.exists() else {}
    paths = {path.name.partition(".")[0]: path for path in sorted([*folder.glob("*.csv"), *folder.glob("*.csv.gz")])}
    if not paths:
        raise SystemExit(f"There is no CSV file in {folder}.")
    for name, about in described.items():
        if name not in paths:
            raise SystemExit(f"{index} describes {name!r}, but the tables are: {', '.join(paths)}.")
        if "target" not in about or about.get("task") not in METRICS:
            raise SystemExit(f"In {index}, {name!r} needs a target, and a task out of: {', '.join(METRICS)}.")
    tables = []
    for name, path in paths.items():
        about = described.get(name) or _guess(path)
        tables.append(Table(name, path, about["target"], about["task"], about.get("suite", "")))
    chosen = set(wanted.split(",")) - {""}
    known = {*paths, *(table.suite for table in tables)} - {""}
    if unknown := chosen - known:
        raise SystemExit(f"--on takes {', '.join(sorted(known))}, not {', '.join(sorted(unknown))}.")
    return [table for table in tables if not chosen or {table.name, table.suite} & chosen]


def _guess(path: Path) -> dict[str, str]:
    target = pd.read_csv(path).iloc[:, -1]
    is_quantity = pd.api.types.is_numeric_dtype(target) and target.nunique() > MOST_CLASSES
    task = "regression" if is_quantity else "binary" if target.nunique() == 2 else "multiclass"
    return {"target": str(target.name), "task": task}
