"""A light model with prediction intervals, and its refit once more rows have come in."""

import subprocess
import sys

from sklearn.datasets import load_diabetes

import workbench

rows = load_diabetes(as_frame=True, scaled=False).frame.sort_values("age")
younger, older = rows[:300], rows[300:]

run = workbench.search(younger, trials=4, max_members=2, out="light")
bounds = run.predict_interval(older, 0.9)
covered = older["target"].between(bounds["target_lower"], bounds["target_upper"]).mean()
print(f"{len(run.summary['members'])} members; their 90% intervals cover {covered:.0%} of the older patients")

rows.to_csv("all_rows.csv", index=False)
subprocess.run([sys.executable, "-m", "workbench", "refit", "light", "all_rows.csv", "--out", "refitted"], check=True)
