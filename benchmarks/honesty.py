"""Does the expected score hold where selection flatters most? Promised AUC against true AUC, on small samples."""

import argparse
import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import workbench
from tables import Table, add_table_flags, find_tables

ROWS = 200
TEST_ROWS = 3000
FEWEST_POSITIVES = 15
NOISE_COLUMNS = 20
TARGET = "target"

Sample = tuple[str, pd.DataFrame, pd.DataFrame | None]  # its kind, its rows, and test rows unless the target is noise


def real_samples(tables: list[Table], seeds: range) -> Iterator[Sample]:
    for table in (one for one in tables if one.task == "binary"):
        rows = table.read().rename(columns={table.target: TARGET})
        if rows[TARGET].value_counts(normalize=True).min() * ROWS >= FEWEST_POSITIVES and len(rows) >= 3 * ROWS:
            for seed in seeds:
                train, test = train_test_split(rows, train_size=ROWS, random_state=seed, stratify=rows[TARGET])
                yield "real", train, test[:TEST_ROWS]


def noise_samples(seeds: range) -> Iterator[Sample]:
    for generator in map(np.random.default_rng, seeds):
        columns = pd.DataFrame(generator.normal(size=(ROWS, NOISE_COLUMNS))).add_prefix("x")
        yield "noise", columns.assign(**{TARGET: generator.integers(2, size=ROWS)}), None


def judged(sample: Sample, budget: dict[str, float], seed: int) -> dict[str, object]:
    kind, train, test = sample
    with tempfile.TemporaryDirectory() as out:
        run = workbench.search(train, TARGET, metric="roc_auc", seed=seed, out=out, tracking=False, **budget)
        summary, truth = run.summary, 0.5
        if test is not None:
            truth = roc_auc_score(test[TARGET] == summary["positive"], run.predict_proba(test)[summary["positive"]])
    return {
        "target": kind,
        "expected less truth": summary["expected_score"] - truth,
        "validation less truth": summary["validation_score"] - truth,
        "members": sum(summary["trained"].values()),
        "interval holds truth": abs(summary["expected_score"] - truth) <= 1.96 * summary["standard_error"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_flags(parser)
    parser.add_argument("--samples", type=int, default=3, help="of each table")
    parser.add_argument("--noise", type=int, default=48, help="samples of pure noise")
    parser.add_argument("--time", type=float, default=15)
    parser.add_argument("--trials", type=int, help="members, in place of --time, so that machines agree")
    parser.add_argument("--seed", type=int, default=0, help="the first sample's")
    flags = parser.parse_args()
    real = real_samples(find_tables(flags.folder, flags.on), range(flags.seed, flags.seed + flags.samples))
    budget = {"trials": flags.trials} if flags.trials else {"time": flags.time}
    results = []
    for seed, sample in enumerate([*noise_samples(range(flags.seed, flags.seed + flags.noise)), *real], flags.seed):
        results.append(judged(sample, budget, seed))
        print(results[-1], flush=True)
    print(pd.DataFrame(results).groupby("target").agg(["mean", "sem", "count"]).round(4).T)


if __name__ == "__main__":
    main()
