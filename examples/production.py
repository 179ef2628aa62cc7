"""A light model with prediction intervals, and its refit once more rows have come in."""

from sklearn.datasets import load_diabetes

import workbench

rows = load_diabetes(as_frame=True, scaled=False).frame.sort_values("age")
younger, older = rows[:300], rows[300:]

run = workbench.search(younger, trials=4, max_members=2, out="light")
bounds = run.predict_interval(older, 0.9)
covered = older["target"].between(bounds["target_lower"], bounds["target_upper"]).mean()
print(f"{len(run.summary['members'])} members; their 90% intervals cover {covered:.0%} of the older patients")

refitted = workbench.refit(run, rows, out="refitted")
comparison = refitted.summary["refit"]
print(f"On the older patients, the error goes from {comparison['old_score']:.1f} to {comparison['new_score']:.1f}")
print("Drifted:", ", ".join(one["column"] for one in comparison["drift"]))
