"""Learning curves: labelling the rows that `workbench query` picks, against labelling rows at random."""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from tables import Table, add_table_flags, find_tables
from workbench.jobs.query import query
from workbench.jobs.search import run_search
from workbench.runs.run import Run
from workbench.workers.executor import Executor
from workbench.workers.start import Runtime, start_workers

POOL_ROWS = TEST_ROWS = 3000


def train(
    flags: argparse.Namespace, table: Table, rows: pd.DataFrame, seed: int, executor: Executor, scratch: str
) -> Run:
    options = {"target": table.target, "task": table.task, "seed": seed, "out": tempfile.mkdtemp(dir=scratch)}
    options |= {"metric": "rmse" if table.task == "regression" else "accuracy", "tracking": False}
    options |= {"learners": flags.learners, "trials": len(flags.learners.split(",")), "combiners": "weights"}
    options["random_folds"] = True  # as the test rows are
    return run_search(rows, options, Runtime(executor), has_report=False)


def curves(flags: argparse.Namespace, table: Table, seed: int, executor: Executor, scratch: str) -> Iterator[dict]:
    """Every way of picking starts from the same random rows, and is scored on the same held-out ones."""
    pool, test = table.split(seed)
    pool, test = pool.head(POOL_ROWS), test.head(TEST_ROWS)
    metric = "rmse" if table.task == "regression" else "accuracy"
    first = train(flags, table, pool.head(flags.batch), seed, executor, scratch)
    for picks in ["random", *(["variance"] if table.task == "regression" else flags.measures.split(","))]:
        run, known = first, pool.index[: flags.batch]
        for turn in range(flags.rounds + 1):
            if turn:
                rest = pool.drop(index=known, columns=table.target)  # shuffled by the split
                chosen = rest.head(flags.batch) if picks == "random" else query(run, rest, flags.batch, measure=picks)
                known = known.append(chosen.index)
                run = train(flags, table, pool.loc[known], seed, executor, scratch)
            error = table.error(metric, test[table.target], run.predict(test).to_frame())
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
        for table, seed in product(tables, range(flags.seeds)):
            with tempfile.TemporaryDirectory() as scratch:
                results += curves(flags, table, seed, executor, scratch)
    summary = report(pd.DataFrame(results))
    print(summary.to_string(float_format="{:.4g}".format))
    for picks, logs in np.log(summary["ratio"]).drop("random", level="picks").groupby("picks"):
        mean = np.exp(logs.mean())
        print(f"{picks}: a geometric mean of {mean:.3f} ± {mean * logs.sem():.3f} over {len(logs)} tables")


if __name__ == "__main__":
    main()
