"""Fetch TabArena's tasks from OpenML, as a folder for race.py. It needs `pip install openml`, and the network."""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from tables import FOLD

SUITE = "tabarena-v0.1"


def as_table(features: pd.DataFrame, target: pd.Series, tests: list[np.ndarray]) -> pd.DataFrame:
    """A category that is coded as numbers gets a `c` in front, so that a CSV file keeps it one."""
    table, folds = features.reset_index(drop=True), np.full(len(features), -1)
    for name, column in table.select_dtypes("category").items():
        if pd.to_numeric(column.cat.categories.astype(str), errors="coerce").notna().all():
            table[name] = column.cat.rename_categories(lambda level: f"c{level}")
    for fold, rows in enumerate(tests):
        folds[rows] = fold
    return table.assign(**{str(target.name): target.to_numpy(), FOLD: folds})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--like", type=Path, metavar="RESULTS", help="fetch only the tables of this file of results")
    flags = parser.parse_args()
    import openml

    wanted, described = flags.like and set(pd.read_csv(flags.like)["dataset"]), []
    flags.folder.mkdir(parents=True, exist_ok=True)
    for number in openml.study.get_suite(SUITE).tasks:
        task = openml.tasks.get_task(number)
        if wanted and task.get_dataset().name not in wanted:
            continue
        name = (dataset := task.get_dataset()).name.replace(".", "_")
        features, target, *_ = dataset.get_data(target=task.target_name)
        tests = [task.get_train_test_split_indices(fold)[1] for fold in range(task.get_split_dimensions()[1])]
        as_table(features, target, tests).to_csv(flags.folder / f"{name}.csv.gz", index=False)
        classes = len(getattr(task, "class_labels", None) or ())
        kind = {0: "regression", 2: "binary"}.get(classes, "multiclass")
        described.append({"name": name, "target": task.target_name, "task": kind})
        (flags.folder / "datasets.json").write_text(json.dumps(described, indent=1))
        print(name, flush=True)


if __name__ == "__main__":
    main()
