"""The served model and the cheap point, beside the same ensemble on its fold models.

It reads the runs that `race.py --keep` leaves. Ratios are geometric means, with standard errors.
"""

import argparse
import tempfile
import warnings
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from timeit import repeat

import numpy as np
import pandas as pd

from front import error_of, ratio, workers_for_blends
from tables import add_table_flags, find_tables
from workbench import Run
from workbench.jobs.blend import run_blend
from workbench.model.model import Model
from workbench.runs.opening import open_run_model, with_fold_models
from workbench.workers.executor import Executor
from workbench.workers.start import Runtime

ROUNDS = 3
CALLS = 15
PROMISED = ("splits", "latency_ms", "expected_score", "standard_error")


class OnFoldModels(Run):
    """A run that predicts with its members' fold models."""

    @cached_property
    def _model(self) -> Model:
        return with_fold_models(open_run_model(self.folder), self.folder)


def cheap_point(run: Run, executor: Executor, out: Path) -> Run:
    """The model itself, if no point is cheaper."""
    cheap = run.summary["front"]["cheap"]
    given = {"tracking": False, "out": out}
    return run_blend([run.folder], None, given, Runtime(executor), cheap["name"]) if cheap else run


def latencies_ms(runs: Sequence[Run], row: pd.DataFrame) -> np.ndarray:
    """The models take turns, so that a slow moment of the machine falls on them all."""
    times = [[repeat(partial(run.predict, row), number=1, repeat=CALLS) for run in runs] for _ in range(ROUNDS)]
    return 1000 * np.median(times, axis=(0, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_flags(parser)
    parser.add_argument("kept", type=Path, help="the folder that race.py --keep filled")
    parser.add_argument("--split", type=int, default=0, help="the one that the runs were made on")
    parser.add_argument("--out", type=Path, default=Path("served.csv"))
    flags = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    with workers_for_blends() as executor:
        for table in find_tables(flags.folder, flags.on):
            served = Run(flags.kept / f"{table.name}-{flags.split}" / "run")
            test = table.split(flags.split)[1]
            with tempfile.TemporaryDirectory() as scratch:
                cheap = cheap_point(served, executor, Path(scratch, "cheap"))
                runs = {"folds": OnFoldModels(served.folder), "served": served, "cheap": cheap}
                row = {f"{name}_error": error_of(run, table, test) for name, run in runs.items()}
                times = latencies_ms(list(runs.values()), test.drop(columns=table.target).head(1))
            row |= {f"{name}_ms": ms for name, ms in zip(runs, times, strict=True)}
            promised = {key: served.summary[key] for key in PROMISED}
            rows.append({"dataset": table.name, "task": table.task} | promised | row)
    results = pd.DataFrame(rows)
    results.to_csv(flags.out, index=False, float_format="%.6g")
    print(f"latency_ms over the measured time: {ratio(results['latency_ms'], results['served_ms'])}")
    folded = results[results["splits"] > 1]
    for name in list(runs)[1:]:
        ratios = [f"{key} {ratio(folded[f'{name}_{key}'], folded[f'folds_{key}'])}" for key in ("error", "ms")]
        print(f"{name} over fold models, on {len(folded)} tables with folds: {', '.join(ratios)}")


if __name__ == "__main__":
    main()
