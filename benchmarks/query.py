"""Learning curves: labelling the rows that `workbench query` picks, against labelling rows at random."""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tables import Table, add_table_flags, find_tables
from workbench.data.reading import read_sheet
from workbench.jobs.query import run_query
from workbench.jobs.search import run_search
from workbench.model.model import Model
from workbench.runs.run import open_run_model
from workbench.workers.executor import Executor
from workbench.workers.start import Runtime, start_workers

POOL_ROWS = TEST_ROWS = 3000


def train(flags: argparse.Namespace, table: Table, rows: pd.DataFrame, seed: int, executor: Executor) -> Model:
    with tempfile.TemporaryDirectory() as scratch:
        options = {"target": table.target, "task": table.task, "seed": seed, "out": Path(scratch, "run")}
        options |= {"metric": "rmse" if table.task == "regression" else "accuracy", "tracking": False}
        options |= {"learners": flags.learners, "trials": len(flags.learners.split(",")), "combiners": "weights"}
        run_search(rows, options, Runtime(executor), has_report=False)
        return open_run_model(options["out"])


def curves(flags: argparse.Namespace, table: Table, seed: int, executor: Executor) -> Iterator[dict]:
    """Every way of picking starts from the same random rows, and is scored on the same held-out ones."""
    pool, test = table.split(seed)
    pool, test = pool.head(POOL_ROWS), test.head(TEST_ROWS)
    metric = "rmse" if table.task == "regression" else "accuracy"
    first = train(flags, table, pool.head(flags.batch), seed, executor)
    for picks in ["random", *(["variance"] if table.task == "regression" else flags.measures.split(","))]:
        model, known = first, pool.index[: flags.batch]
        for turn in range(flags.rounds + 1):
            if turn:
                rest = pool.drop(index=known, columns=table.target)  # shuffled by the split
                indices = (
                    range(flags.batch) if picks == "random" else run_query(model, rest, flags.batch, picks)["row"] - 1
                )
                known = known.append(rest.index[indices])
                model = train(flags, table, pool.loc[known], seed, executor)
            error = table.error(metric, test[table.target], model.predict(read_sheet(test)))
            yield {"table": table.name, "picks": picks, "seed": seed, "labels": len(known), "error": error}


def report(results: pd.DataFrame) -> pd.DataFrame:
    """Mean errors; and each curve's error after the start over that of random picks, with its standard error."""
    areas = results[results["labels"] > results["labels"].min()].groupby(["table", "seed", "picks"])["error"].mean()
    ratios = (areas / areas.xs("random", level="picks")).groupby(["table", "picks"])
    means = results.pivot_table("error", ["table", "picks"], "labels")
    return means.assign(ratio=ratios.mean(), se=ratios.sem(), wins=ratios.agg(lambda ratio: np.sum(ratio < 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_flags(parser)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--batch", type=int, default=50, help="labels at the start, and in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--learners", default="linear,extra_trees", help="each makes one member")
    parser.add_argument("--measures", default="vote_entropy,kl", help="for classes")
    parser.add_argument("--jobs", type=int)
    flags = parser.parse_args()
    tables, results = find_tables(flags.folder, flags.on), []
    with start_workers(flags.jobs) as executor, warnings.catch_warnings(action="ignore"):
        for table in tables:
            results += [row for seed in range(flags.seeds) for row in curves(flags, table, seed, executor)]
    print(report(pd.DataFrame(results)).to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
