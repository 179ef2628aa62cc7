"""How long reasons take, and how far they lie from Shapley values by exact enumeration."""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import workbench
from tables import Table, add_table_flags, find_tables

ROWS = 1000
FEW_COLUMNS = 6
EXACT_ROWS = 20
EXACT_BACKGROUND = 1000  # fewer would miss rare values, and be as rough as what they judge


def seconds_for_reasons(run: workbench.Run, rows: pd.DataFrame, folder: Path) -> float:
    rows.sample(ROWS, replace=len(rows) < ROWS, random_state=0).to_csv(folder / "rows.csv", index=False)
    started, command = time.monotonic(), [sys.executable, "-m", "workbench", "predict", run.folder, "rows.csv"]
    subprocess.run([*command, "--reasons", "3", "-o", "reasons.csv"], cwd=folder, check=True, capture_output=True)
    return time.monotonic() - started


def exact_effects(run: workbench.Run, row: pd.Series, background: pd.DataFrame) -> np.ndarray:
    count = background.shape[1]
    subsets = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
    mixed = pd.concat([background.assign(**row[subset]) for subset in subsets], ignore_index=True)
    said = (
        run.predict(mixed) if run.summary["task"] == "regression" else run.predict_proba(mixed)[run.summary["positive"]]
    )
    worths, effects = said.to_numpy().reshape(len(subsets), -1).mean(axis=1), []
    for column in range(count):
        without = np.flatnonzero(~subsets[:, column])
        weights = [1 / count / math.comb(count - 1, size) for size in subsets[without].sum(axis=1)]
        effects.append((worths[without + 2**column] - worths[without]) @ weights)
    return np.array(effects)


def judged(table: Table, seconds: float, folder: Path) -> dict[str, float]:
    train, test = table.split(0)
    options = {"task": table.task, "time": seconds, "tracking": False}
    run = workbench.search(train, table.target, out=folder / "all", **options)
    result = {"seconds": seconds_for_reasons(run, table.read(), folder)}
    run = workbench.search(train, table.target, out=folder / "few", max_columns=FEW_COLUMNS, **options)
    found = run.explain(rows := test[:EXACT_ROWS]).drop(columns="base")
    background = train[found.columns].sample(min(EXACT_BACKGROUND, len(train)), random_state=0)
    exact = np.array([exact_effects(run, row, background) for _, row in rows[found.columns].iterrows()])
    result["mean error over largest effect"] = (
        np.abs(found.to_numpy() - exact).mean() / np.abs(exact).max(axis=1).mean()
    )
    result["same first reason"] = (np.abs(found.to_numpy()).argmax(axis=1) == np.abs(exact).argmax(axis=1)).mean()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_flags(parser)
    parser.add_argument("--time", type=float, default=60)
    flags = parser.parse_args()
    for table in (one for one in find_tables(flags.folder, flags.on) if one.task != "multiclass"):
        with tempfile.TemporaryDirectory() as folder:
            result = judged(table, flags.time, Path(folder))
        print(table.name, {name: round(float(value), 3) for name, value in result.items()}, flush=True)


if __name__ == "__main__":
    main()
