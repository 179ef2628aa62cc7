"""Is the expected score unbiased where selection flatters most? Promised AUC against test AUC, on 300-row samples."""

import argparse
import tempfile

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import workbench
from tables import add_table_flags, find_tables

ROWS = 300
TEST_ROWS = 3000
FEWEST_POSITIVES = 15


def gaps(train: pd.DataFrame, test: pd.DataFrame | None, target: str, trials: int, seed: int) -> dict[str, float]:
    """Without test rows the target is noise, and the true AUC is a half."""
    with tempfile.TemporaryDirectory() as out:
        run = workbench.search(train, target, metric="roc_auc", trials=trials, seed=seed, out=out, tracking=False)
        summary, truth = run.summary, 0.5
        if test is not None:
            truth = roc_auc_score(test[target] == summary["positive"], run.predict_proba(test)[summary["positive"]])
    return {"expected": summary["expected_score"] - truth, "validation": summary["validation_score"] - truth}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_flags(parser)
    parser.add_argument("--samples", type=int, default=6, help="of each table")
    parser.add_argument("--trials", type=int, default=24)
    flags = parser.parse_args()
    results = []
    for table in find_tables(flags.folder, flags.on):
        rows = table.read()
        if table.task != "binary" or rows[table.target].value_counts(normalize=True).min() * ROWS < FEWEST_POSITIVES:
            continue
        for seed in range(flags.samples):
            train, test = train_test_split(rows, train_size=ROWS, random_state=seed, stratify=rows[table.target])
            results.append({"target": "real"} | gaps(train, test[:TEST_ROWS], table.target, flags.trials, seed))
            if seed % 2 == 0:
                train[table.target] = np.random.default_rng(seed).permutation(train[table.target].to_numpy())
                results.append({"target": "noise"} | gaps(train, None, table.target, flags.trials, seed))
        print(table.name, flush=True)
    print("Promised AUC less true AUC:")
    print(pd.DataFrame(results).groupby("target").agg(["mean", "sem", "count"]).round(4))


if __name__ == "__main__":
    main()
