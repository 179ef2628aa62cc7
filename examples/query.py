"""Start from 30 labels, and twice ask which 15 rows to label next: `python examples/query.py [SEARCH FLAGS...]`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd


def workbench(*arguments):
    subprocess.run([sys.executable, "-m", "workbench", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


tumours = pd.read_csv(Path(__file__).with_name("breast_cancer.csv"))
target = tumours.columns[-1]
answers = tumours.pop(target)  # these stand in for whoever does the labelling
tumours[target] = answers.sample(30, random_state=0)

with tempfile.TemporaryDirectory() as scratch:
    table, chosen = Path(scratch, "tumours.csv"), Path(scratch, "next.csv")
    for turn in (1, 2):
        tumours.to_csv(table, index=False)  # one file serves both: a search skips blank labels, and a query the rest
        run = Path(scratch, f"run-{turn}")
        workbench("search", table, "--target", target, "--trials", 3, "--no-tracking", "--out", run, *sys.argv[1:])
        workbench("query", run, table, "-n", 15, "-o", chosen)
        rows = pd.read_csv(chosen)["row"]
        tumours.loc[rows - 1, target] = answers
        print(f"Labelled rows {', '.join(map(str, rows))}. That makes {tumours[target].count()} labels.")
