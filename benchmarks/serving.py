"""A saved model's size, load time, rows a second and one-row latency, for runs that race.py kept with --keep.

Run it with the interpreter that has the system: each folder holds either a workbench run or AutoGluon's models.
A workbench run is also measured in ONNX, as is any `student` beside it. To measure on one core, use `taskset -c 0`.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

SINGLE_ROWS = 200
BATCH_ROWS = 10_000
ONNX_ROWS = 500  # a call, of the batch


def measure(place: Path) -> dict:
    """In a new process, so that loading includes the imports and the first row."""
    started = time.perf_counter()
    import pandas as pd

    test = pd.read_csv(place.parent / "test.csv")
    prepare, predict = (_in_onnx if place.suffix == ".onnx" else _in_python)(place)
    predict(prepare(test.head(1)))
    loading = time.perf_counter() - started

    def seconds(given: object) -> float:
        began = time.perf_counter()
        predict(given)
        return time.perf_counter() - began

    batch = prepare(test.sample(BATCH_ROWS, replace=True, random_state=0).reset_index(drop=True))
    rows = [prepare(test.iloc[[row % len(test)]]) for row in range(SINGLE_ROWS)]
    files = [place] if place.is_file() else (place / "model" if (place / "model").exists() else place).rglob("*")
    return {
        "megabytes": sum(path.stat().st_size for path in files if path.is_file()) / 2**20,
        "load_seconds": loading,
        "rows_a_second": BATCH_ROWS / min(seconds(batch), seconds(batch)),
        "one_row_ms": 1000 * median(map(seconds, rows)),
    }


def _in_python(place: Path) -> tuple[Callable, Callable]:
    if (place / "model").exists():
        import workbench

        model = workbench.load(place)
    else:
        from autogluon.tabular import TabularPredictor

        model = TabularPredictor.load(place)
        model.persist()
    return lambda rows: rows, model.predict


def _in_onnx(place: Path) -> tuple[Callable, Callable]:
    """Each system gets rows in its own form: here, arrays. The tables must have no dates or words for booleans."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads this as it is imported
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(place, options)

    def feeds(rows) -> dict:
        return {
            one.name: rows[[one.name]].fillna("").astype(str).to_numpy(object)
            if one.type == "tensor(string)"
            else rows[[one.name]].to_numpy(float)
            for one in session.get_inputs()
        }

    def prepare(rows) -> list[dict]:
        return [feeds(rows[start : start + ONNX_ROWS]) for start in range(0, len(rows), ONNX_ROWS)]

    return prepare, lambda batches: [session.run(None, batch) for batch in batches]


def deployed(folder: Path) -> list[Path]:
    """Each system's own way to keep only what predicting needs."""
    if saved := next(folder.glob("AutogluonModels/*"), None):
        from autogluon.tabular import TabularPredictor

        if not (folder / "deployed").exists():
            TabularPredictor.load(saved).clone_for_deployment(str(folder / "deployed"))
        return [folder / "deployed"]
    import workbench

    runs = [run for run in (folder / "run", folder / "student") if run.exists()]
    for run in runs:
        workbench.export(run, onnx=run.with_suffix(".onnx"), stored_rows="allow")
    return [place for run in runs for place in (run, run.with_suffix(".onnx"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    for folder in flags.folders:
        if flags.here:
            print(json.dumps({"run": str(folder)} | {name: round(value, 3) for name, value in measure(folder).items()}))
        else:
            for place in deployed(folder):
                subprocess.run([sys.executable, __file__, str(place), "--here"], check=True)


if __name__ == "__main__":
    main()
