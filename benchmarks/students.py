"""Distil the runs that race.py kept with --keep, and measure how much of the ensemble's gain each student keeps.

The gain is the logarithm of one default LightGBM's test error over the ensemble's.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import workbench
from peers import lightgbm
from tables import METRICS, Table, add_table_flags, find_tables


def errors_of(table: Table, folder: Path, seconds: float) -> dict:
    train, test = table.split(0)
    teacher, metric = workbench.load(folder / "run"), METRICS[table.task]
    student = workbench.distill(teacher, time=seconds, tracking=False, out=folder / "student")
    plain, rows = lightgbm(
        train.drop(columns=table.target), train[table.target], test.drop(columns=table.target), table.task, metric, 0
    )

    def error(model, rows: pd.DataFrame) -> float:
        if table.task == "regression":
            return table.error(
                metric, test[table.target], pd.DataFrame({table.target: np.asarray(model.predict(rows))})
            )
        probabilities = pd.DataFrame(model.predict_proba(rows), columns=getattr(model, "classes_", None))
        return table.error(metric, test[table.target], probabilities.add_prefix("proba_"))

    found = {"lightgbm": error(plain, rows), "teacher": error(teacher, test), "student": error(student, test)}
    for name, run in {"teacher": teacher, "student": student}.items():
        found[f"{name}_expected"] = abs((metric == "roc_auc") - run.summary["expected_score"])
    return {"dataset": table.name, "learner": student.summary["members"][0]["learner"], **found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_flags(parser)
    parser.add_argument("kept", type=Path, help="the folder that race.py --keep filled")
    parser.add_argument("--time", type=float, default=60, help="each student's budget in seconds")
    flags, rows = parser.parse_args(), []
    for table in find_tables(flags.folder, flags.on):
        rows.append(errors_of(table, flags.kept / f"{table.name}-0", flags.time))
        print(rows[-1], flush=True)
    logs = np.log(pd.DataFrame(rows).select_dtypes("number"))
    whole, kept = logs["lightgbm"] - logs["teacher"], logs["lightgbm"] - logs["student"]
    share = kept.mean() / whole.mean()
    print(f"Share of the gain kept: {share:.2f} ± {(kept - share * whole).sem() / whole.mean():.2f}")
    print(f"Tables with 70% or more: {(kept >= 0.7 * whole).sum()} of {len(rows)}")
    pairs = [("teacher", "lightgbm"), ("student", "lightgbm"), ("student", "teacher")]
    for one, other in [*pairs, ("teacher_expected", "teacher"), ("student_expected", "student")]:
        gaps = logs[one] - logs[other]
        print(f"{one} over {other}: {np.exp(gaps.mean()):.3f} ± {gaps.sem():.3f}")


if __name__ == "__main__":
    main()
