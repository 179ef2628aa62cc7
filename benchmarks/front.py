"""What the front offers: the cheap point beside the default model, and small models beside greedy selection.

It composes the members of the runs that `race.py --keep` leaves. Ratios are geometric means, with standard errors.
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from tables import METRICS, Table, add_table_flags, find_tables
from workbench import Run, row_losses, solve_weights
from workbench.data.posing.splits import tested_rows
from workbench.explain.findings import Findings
from workbench.jobs.blend import run_blend
from workbench.steps import results as steps
from workbench.store.files import read_json, write_json
from workbench.store.folder import COMPOSITIONS
from workbench.store.pool import Pool
from workbench.workers.executor import Executor
from workbench.workers.start import Runtime, start_workers

SIZES = (2, 3, 5)
MOST_TEST_ROWS = 4000
TIMED_ROUNDS = 11
MOST_GREEDY_ROWS = 8000
PAIRS = [("cheap", "default"), *((f"{size} members", f"greedy {size}") for size in SIZES), ("diversity 1", "default")]


def greedy(run: Run) -> Iterator[dict[str, Any]]:
    """Forward selection by the loss of the members' best average, as compositions of each of the sizes."""
    pool, loss = Pool(run.folder), run.summary["loss"]
    y = pool.dataset().y[tested_rows(pool.splits())]
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_GREEDY_ROWS]
    members = {name: array[rows] for name in run.leaderboard["name"] if (array := pool.array(name)) is not None}

    def loss_of(names: list[str]) -> float:
        stack = np.stack([members[name] for name in names])
        return row_losses(loss, y[rows], np.tensordot(solve_weights(loss, y[rows], stack), stack, axes=1)).mean()

    chosen: list[str] = []
    for size in range(1, max(SIZES) + 1):
        chosen = min(([*chosen, name] for name in members if name not in chosen), key=loss_of, default=chosen)
        if size in SIZES:
            stack = np.stack([members[name] for name in chosen])
            used = [name for name, weight in zip(chosen, solve_weights(loss, y[rows], stack), strict=True) if weight]
            yield {"name": f"greedy {size}", "combiner": "weights", "weights": dict.fromkeys(used, 1), "settings": {}}


def models(kept: Run, executor: Executor, folder: Path) -> Iterator[tuple[str, Run]]:
    def blend(name: str, source: Run, composition: str | None = None, **options: Any) -> tuple[str, Run]:
        given = options | {"tracking": False, "out": folder / name}
        return name, run_blend([source.folder], None, given, Runtime(executor), composition)

    yield "kept", kept
    yield (first := blend("default", kept))
    default = first[1]
    cheap = default.summary["front"]["cheap"]
    yield blend("cheap", default, cheap["name"]) if cheap else ("cheap", default)
    yield blend("diversity 1", kept, diversity=1)
    saved = read_json(default.folder / COMPOSITIONS)
    write_json(default.folder / COMPOSITIONS, [saved[0] | one for one in greedy(kept)])
    for size in SIZES:
        yield blend(f"{size} members", kept, max_members=size)
        yield blend(f"greedy {size}", default, f"greedy {size}")


def error_of(run: Run, table: Table, test: pd.DataFrame) -> float:
    is_values = table.task == "regression"
    predictions = run.predict(test).to_frame() if is_values else run.predict_proba(test).add_prefix("proba_")
    return table.error(METRICS[table.task], test[table.target], predictions)


def measured(table: Table, test: pd.DataFrame, run: Run) -> dict[str, float]:
    summary = run.summary
    expected = summary["expected_score"]
    return {
        "error": error_of(run, table, test),
        "members": len(summary["members"]),
        "diversity": summary["diversity"],
        "expected_error": 1 - expected if table.task == "binary" else expected,
        "promised_ms": summary.get("latency_ms", np.nan),
    }


def latencies_ms(runs: Iterable[Run], row: pd.DataFrame) -> np.ndarray:
    """The models take turns, so that a slow moment of the machine falls on them all."""
    rounds = [[timeit(partial(run.predict, row), number=1) for run in runs] for _ in range(TIMED_ROUNDS)]
    return 1000 * np.median(rounds, axis=0)


def ratio(ours: pd.Series, theirs: pd.Series) -> str:
    logs = np.log(ours / theirs).replace([np.inf, -np.inf], np.nan)
    return f"{np.exp(logs.mean()):.3f} ± {np.exp(logs.mean()) * logs.sem():.3f}"


def report(results: pd.DataFrame) -> Iterator[str]:
    by_model = {name: rows.set_index("dataset") for name, rows in results.groupby("model")}
    for ours, theirs in [("default", "kept"), *PAIRS]:
        ratios = [f"{key} {ratio(by_model[ours][key], by_model[theirs][key])}" for key in ("error", "ms", "diversity")]
        yield f"{ours} over {theirs}: {', '.join(ratios)}"
    for name, rows in by_model.items():
        honesty = f"error {ratio(rows['expected_error'], rows['error'])}, ms {ratio(rows['promised_ms'], rows['ms'])}"
        typical = f"{rows['members'].median():g} members and {rows['ms'].median():.1f} ms"
        yield f"{name}: a median of {typical}. Promised over measured: {honesty}"


@contextmanager
def workers_for_blends() -> Iterator[Executor]:
    """Blends on them skip the importances and the report, since neither changes a prediction."""
    with (
        patch.object(steps, "measure", return_value=Findings()),
        patch.object(steps, "write_page"),
        start_workers(None) as executor,
    ):
        yield executor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_flags(parser)
    parser.add_argument("kept", type=Path, help="the folder that race.py --keep filled")
    parser.add_argument("--split", type=int, default=0, help="the one that the runs were made on")
    parser.add_argument("--out", type=Path, default=Path("front.csv"), help="results are appended to this")
    flags = parser.parse_args()
    warnings.simplefilter("ignore")
    with workers_for_blends() as executor:
        for table in find_tables(flags.folder, flags.on):
            kept = Run(flags.kept / f"{table.name}-{flags.split}" / "run")
            test = table.split(flags.split)[1][:MOST_TEST_ROWS]
            with tempfile.TemporaryDirectory() as scratch:
                runs = dict(models(kept, executor, Path(scratch)))
                rows = [{"dataset": table.name, "model": name} | measured(table, test, runs[name]) for name in runs]
                ms = latencies_ms(runs.values(), test.drop(columns=table.target).head(1))
            pd.DataFrame(rows).assign(ms=ms).to_csv(flags.out, mode="a", header=not flags.out.exists(), index=False)
            print(table.name, flush=True)
    print("\n".join(report(pd.read_csv(flags.out))))


if __name__ == "__main__":
    main()
