"""A simulation: how busy does a timed search keep a Dask cluster on this machine, if its members only sleep?

A worker counts as busy only while it sleeps for a member that finishes.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from distributed import LocalCluster

from workbench.store.events import read_events

FOLDS = 5
LEARNERS = 4
# Each sees its own part of the signal, so that the ensemble keeps changing, and the coordinator has real work.
PLUGIN = """
import time
import numpy as np
from workbench import Learner, hookimpl

class Sleeper:
    def __init__(self, slopes):
        self.slopes = np.array(slopes)

    def fit(self, X, y):
        time.sleep({nap})
        return self

    def predict_proba(self, X):
        share = 1 / (1 + np.exp(-X @ self.slopes))
        return np.column_stack([1 - share, share])

def build(trial, task):
    return Sleeper([trial.suggest_float(f"slope_{{column}}", -1, 3) for column in range(task.n_columns)])

@hookimpl
def workbench_learners():
    return [Learner(name, build) for name in {names}]
"""


def simulate(folder: Path, processes: int, threads: int, flags: argparse.Namespace) -> dict[str, float]:
    generator, names = np.random.default_rng(0), [f"sleeper{number}" for number in range(LEARNERS)]
    table = pd.DataFrame(generator.normal(size=(flags.rows, 5)), columns=list("abcde"))
    table.assign(y=table.sum(axis=1) > generator.logistic(size=flags.rows)).to_parquet(folder / "table.parquet")
    (folder / "sleepers.py").write_text(PLUGIN.format(nap=flags.member / FOLDS, names=names))
    command = [sys.executable, "-m", "workbench", "search", "table.parquet", "--plugin", "sleepers.py", "--out", "run"]
    command += ["--learners", ",".join(names), "--folds", str(FOLDS), "--time", str(flags.time), "--json"]
    command += ["--trials", "1000000"]  # with any such limit, no member is dropped after its first folds
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0, "silence_logs": 50}
    with LocalCluster(n_workers=processes, threads_per_worker=threads, **options) as cluster:
        command += ["--scheduler", cluster.scheduler_address]
        load, began, spent = os.getloadavg()[0], time.monotonic(), []
        with (
            (folder / "log").open("w") as log,
            # Linux shares the CPUs out by session, and on a real cluster the command shares none with Dask.
            psutil.Popen(command, cwd=folder, stdout=log, stderr=log, start_new_session=True) as search,
        ):
            while search.poll() is None:
                spent.append((time.time(), sum(search.cpu_times()[:2])))
                time.sleep(0.1)
        whole = time.monotonic() - began
    if search.returncode:
        sys.exit((folder / "log").read_text())
    events = read_events(folder / "run")
    phases = {event["phase"]: event["time"] for event in events if event["event"] == "phase"}
    statuses = [event["status"] for event in events if event["event"] == "member"]
    start, end = phases["growing"], phases["composing"]
    asleep = statuses.count("finished") * flags.member / (processes * threads)
    cpu = float(np.ptp(np.interp([start, end], *zip(*spent, strict=True))))
    return {
        "workers": processes * threads,
        "finished": statuses.count("finished"),
        "unfinished": len(statuses) - statuses.count("finished"),
        "growing_seconds": round(end - start, 1),
        "command_seconds": round(whole, 1),
        "busy_while_growing": round(asleep / (end - start), 3),
        "busy_in_command": round(asleep / whole, 3),
        "coordinator_ms_a_member": round(1000 * cpu / len(statuses), 1),
        "load_before": round(load, 1),
        "load_after": round(os.getloadavg()[0], 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["2x1", "2x8", "4x16"], help="Dask workers x threads of each")
    parser.add_argument("--time", type=float, default=300)
    parser.add_argument("--member", type=float, default=10, help="the seconds that a member sleeps")
    parser.add_argument("--rows", type=int, default=5000)
    flags = parser.parse_args()
    for shape in flags.shapes:
        processes, threads = map(int, shape.split("x"))
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(simulate(Path(folder), processes, threads, flags)), flush=True)


if __name__ == "__main__":
    main()
