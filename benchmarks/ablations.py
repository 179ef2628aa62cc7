"""What each part of the search is worth: test error without it, over the error with it."""

import argparse
import random
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from results import geometric_mean, markdown
from tables import METRICS, Table, add_table_flags, find_tables
from workbench import Run
from workbench.explain.findings import Findings
from workbench.grow.state import PoolState
from workbench.jobs.blend import run_blend
from workbench.jobs.search import run_search
from workbench.steps import results as steps
from workbench.workers.executor import Executor
from workbench.workers.start import Runtime, start_workers

WHOLE, BLENDED_AGAIN = "whole", "blended again"
PLAIN_VIEWS = {"lightgbm": "native", "xgboost": "native", "linear": "dense", "mlp": "robust", "kernel_ridge": "robust"}


def own_loss(state: PoolState, name: str) -> float:
    return -state.members[name].loss if name in state.members else -float("inf")


# Each is a search of its own: its options, and what it replaces. With no history, Optuna draws at random.
SEARCHES = {
    WHOLE: ({}, nullcontext()),
    "no engineered views": ({"settings": {name: {"view": view} for name, view in PLAIN_VIEWS.items()}}, nullcontext()),
    "random proposals": ({}, patch.object(PoolState, "history", lambda state, learner: [])),
    "proposals valued by their own loss": ({}, patch.object(PoolState, "value_of", own_loss)),
}
# These compose the whole search's members again, with no clock, and are compared with the same at the defaults.
BLENDS = {
    BLENDED_AGAIN: {},
    "no stacking": {"combiners": ["weights"]},
    "diversity 0": {"diversity": 0.0},
    "diversity 1": {"diversity": 1.0},
}


def errors(table: Table, split: int, seconds: int, executor: Executor, folder: Path) -> Iterator[tuple[str, float]]:
    (train, test), metric = table.split(split), METRICS[table.task]
    options = {"target": table.target, "task": table.task, "metric": metric, "time": seconds, "tracking": False}

    def error(run: Run, member: str | None = None) -> float:
        if table.task == "regression":
            return table.error(metric, test[table.target], run.predict(test, member=member).to_frame())
        return table.error(metric, test[table.target], run.predict_proba(test, member=member).add_prefix("proba_"))

    # The first search warms the workers up, so no variant may always be first.
    runs = {}
    for name in random.Random(f"{table.name} {split}").sample(list(SEARCHES), len(SEARCHES)):
        changes, replacement = SEARCHES[name]
        with replacement:
            runs[name] = run_search(train, options | changes | {"out": folder / name}, Runtime(executor))
        yield name, error(runs[name])
    whole = runs[WHOLE]
    yield "the best member alone", error(whole, whole.summary["best_member"]["name"])
    for name, changes in BLENDS.items():
        given = changes | {"tracking": False, "out": folder / name}
        yield name, error(run_blend([whole.folder], [], given, Runtime(executor)))


def worth(results: pd.DataFrame) -> pd.DataFrame:
    table, rows = results.pivot(index=["dataset", "split"], columns="variant", values="error"), {}
    for name in table.columns.difference([WHOLE, BLENDED_AGAIN]):
        ratios = table[name] / table[BLENDED_AGAIN if name in BLENDS else WHOLE]
        rows[name] = {
            "Ratio": f"{geometric_mean(ratios):.3f}",
            "Standard error": f"{ratios.sem():.3f}",
            "Worse": f"{(ratios > 1).sum()} of {len(ratios)}",
            "Better": (ratios < 1).sum(),
        }
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_flags(parser)
    parser.add_argument("--time", type=int, default=20, help="the budget of each search, in seconds")
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("ablations.csv"), help="results are appended to this")
    flags = parser.parse_args()
    # Neither the importances nor the report change a prediction.
    with patch.object(steps, "measure", return_value=Findings()), patch.object(steps, "write_page"):
        for split in flags.splits:
            for table in find_tables(flags.folder, flags.on):
                with start_workers(None) as executor, tempfile.TemporaryDirectory() as scratch:
                    executor.submit(int, timeout=60).result()  # so that the first search does not pay for the imports
                    found = errors(table, split, flags.time, executor, Path(scratch))
                    rows = pd.DataFrame(found, columns=["variant", "error"]).assign(dataset=table.name, split=split)
                rows.to_csv(flags.out, mode="a", header=not flags.out.exists(), index=False)
                print(table.name, split, flush=True)
    print(markdown(worth(pd.read_csv(flags.out))))


if __name__ == "__main__":
    main()
