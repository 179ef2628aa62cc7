"""The adjusted Rand index of `workbench cluster` on labelled tables, beside that of its members."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from tables import add_table_flags, find_tables
from workbench.jobs.cluster import run_clustering
from workbench.options.cluster import ClusterOptions
from workbench.workers.executor import Executor
from workbench.workers.start import Runtime, start_workers

BUNDLED = {"iris": datasets.load_iris, "wine": datasets.load_wine, "digits": datasets.load_digits}


def measure(features: pd.DataFrame, classes: pd.Series, count: int | None, seed: int, executor: Executor) -> dict:
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        features.to_csv(data := Path(scratch, "data.csv"), index=False)
        given = {"out": Path(scratch, "run"), "seed": seed, "tracking": False}
        found = run_clustering(data, given, ClusterOptions(clusters=count), Runtime(executor))
    members = [adjusted_rand_score(classes, member.labels) for member in found.members]
    return {
        "clusters": found.summary["n_clusters"],
        "consensus": adjusted_rand_score(classes, found.labels["cluster"]),
        "mean member": np.mean(members),
        "best member": max(members),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_flags(parser)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int)
    flags = parser.parse_args()
    tables = {name: load(return_X_y=True, as_frame=True) for name, load in BUNDLED.items()}
    for table in find_tables(flags.folder, flags.on):
        if table.task != "regression":
            tables[table.name] = (features := table.read(), features.pop(table.target))
    results = []
    with start_workers(flags.jobs) as executor:
        for name, (features, classes) in tables.items():
            for count in (None, classes.nunique()):
                about = {"table": name, "rows": len(classes), "classes": classes.nunique(), "told": bool(count)}
                results += [about | measure(features, classes, count, seed, executor) for seed in range(flags.seeds)]
    print(pd.DataFrame(results).groupby(list(about), sort=False).mean().round(2).to_string())


if __name__ == "__main__":
    main()
