"""Run workbench or a peer on a folder of tables, each as whole commands from CSV to predictions."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import pandas as pd
import psutil

from peers import PEERS
from tables import METRICS, Table, add_table_flags, find_tables

COLUMNS = ["dataset", "split", "system", "budget", "metric", "error", "wall", "search_seconds", "predict_seconds"]
COLUMNS += ["peak_mb", "members", "busy", "fitting", "expected_score"]


def timed(command: list[str], folder: Path, watch_memory: bool) -> tuple[float, float | None]:
    """The seconds that it took, and the peak of its processes' proportional memory in MB."""
    started, peak = time.monotonic(), 0
    with (
        (folder / "log.txt").open("a") as log,
        psutil.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_full_info().pss for one in [process, *process.children(True)]))
            time.sleep(0.2)
        if code := process.wait():
            raise subprocess.CalledProcessError(code, command, (folder / "log.txt").read_text()[-800:])
    return time.monotonic() - started, peak / 2**20 or None


def run_workbench(flags: argparse.Namespace, table: Table, metric: str, folder: Path) -> dict:
    search = ["workbench", "search", "train.csv", "--target", table.target, "--task", table.task, "--metric", metric]
    search += ["--time", str(flags.time), "--out", "run", *shlex.split(flags.flags)]
    predict = ["workbench", "predict", "run", "test.csv", "-o", "predictions.csv"]
    searching, peak = timed(search, folder, flags.memory)
    predicting, _ = timed(predict + ["--proba"] * (table.task != "regression"), folder, False)
    summary = json.loads((folder / "run/summary.json").read_text())
    events = [json.loads(line) for line in (folder / "run/events.jsonl").read_text().splitlines()]
    capacity = searching * events[0]["jobs"]
    return {
        "wall": searching + predicting,
        "search_seconds": searching,
        "predict_seconds": predicting,
        "peak_mb": peak,
        "members": sum(summary["trained"].values()),
        "busy": summary["busy_seconds"] / capacity,
        "fitting": sum(event["fit_seconds"] for event in events if event["event"] in ("member", "refit")) / capacity,
        "expected_score": summary["expected_score"],
    }


def run_peer(flags: argparse.Namespace, table: Table, metric: str, folder: Path) -> dict:
    script = str(Path(__file__).absolute().with_name("peers.py"))
    command = [flags.python, script, flags.system, table.target, table.task, metric, str(flags.time)]
    return dict(zip(["wall", "peak_mb"], timed(command, folder, flags.memory), strict=True))


def run_one(flags: argparse.Namespace, table: Table, split: int, folder: Path) -> dict:
    metric = "accuracy" if flags.accuracy and table.task != "regression" else METRICS[table.task]
    row = {"dataset": table.name, "split": split, "system": flags.system, "budget": flags.time, "metric": metric}
    train, test = table.split(split)
    folder.mkdir(parents=True)
    train.to_csv(folder / "train.csv", index=False)
    test.drop(columns=table.target).to_csv(folder / "test.csv", index=False)
    row |= (run_peer if flags.system in PEERS else run_workbench)(flags, table, metric, folder)
    return row | {"error": table.error(metric, test[table.target], pd.read_csv(folder / "predictions.csv"))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", help=f"workbench, workbench-LABEL, or a peer: {', '.join(PEERS)}")
    add_table_flags(parser)
    parser.add_argument("--time", type=int, default=60, help="the budget in seconds")
    parser.add_argument("--splits", type=int, nargs="+", default=[0], help="seeds of the 75/25 split, or own folds")
    parser.add_argument("--accuracy", action="store_true", help="ask for accuracy, not AUC and log loss")
    parser.add_argument("--flags", default="", help="more flags for the search, as --flags='--diversity 0'")
    parser.add_argument("--memory", action="store_true", help="watch memory too, which costs some CPU")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has the peer")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the runs")
    parser.add_argument("--out", type=Path, default=Path("results.csv"), help="results are appended to this")
    flags = parser.parse_args()
    if flags.system not in PEERS and flags.system.partition("-")[0] != "workbench":
        parser.error(f"the system must be workbench, workbench-LABEL or one of: {', '.join(PEERS)}")
    failed = []
    for split, table in product(flags.splits, find_tables(flags.folder, flags.on)):
        title = f"{table.name}, split {split}"
        with tempfile.TemporaryDirectory() as scratch:
            try:
                row = run_one(flags, table, split, (flags.keep or Path(scratch)) / f"{table.name}-{split}")
            except subprocess.CalledProcessError as failure:
                print(failure.output, file=sys.stderr)
                failed.append(title)
                continue
        rows = pd.DataFrame([row], columns=COLUMNS)
        rows.to_csv(flags.out, mode="a", header=not flags.out.exists(), index=False, float_format="%.6g")
        print(f"{title}: error {row['error']:.4g} on {table.target!r} ({table.task}), {row['wall']:.1f} s", flush=True)
    if failed:
        hint = " Is it installed for --python?" if flags.system in PEERS else ""
        raise SystemExit(f"{flags.system} failed on {'; '.join(failed)}.{hint}")


if __name__ == "__main__":
    main()
