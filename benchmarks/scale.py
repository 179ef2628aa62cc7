"""Time and peak memory against rows, for reading, a fixed set of members, and predicting. The tables are synthetic."""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd

from race import timed
from results import markdown
from synthetic import make

# With nothing that stops early or samples, the work is the same for every row.
MEMBERS = """
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from workbench import Learner, hookimpl

@hookimpl
def workbench_learners():
    return [
        Learner("trees", lambda trial, task: LGBMClassifier(verbose=-1), view="native"),
        Learner("line", lambda trial, task: LogisticRegression(max_iter=30)),
    ]
"""
SEARCH = "search data.csv --plugin members.py --learners trees,line --trials 2 --folds 2 --no-tracking --out run"
READ = "from workbench.data.posing.dataset import read_dataset; read_dataset('data.csv')"
STAGES = {
    "Reading": [
        sys.executable,
        "-c",
        READ,
    ],
    "Search, two members": ["workbench", *SEARCH.split()],
    "Predicting": ["workbench", "predict", "run", "data.csv", "--proba", "-o", "predictions.csv"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    results = {}
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            make(rows).to_csv(folder / "data.csv", index=False)
            (folder / "members.py").write_text(MEMBERS)
            costs = {stage: timed(command, folder, True) for stage, command in STAGES.items()}
        results[f"{rows:,} rows"] = {stage: f"{took:.1f} s, {peak:,.0f} MB" for stage, (took, peak) in costs.items()}
    print(markdown(pd.DataFrame(results)))


if __name__ == "__main__":
    main()
