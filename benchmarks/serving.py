"""A saved model's size, load time, rows a second and one-row latency, for runs that race.py kept with --keep.

Run it with the interpreter that has the system: each folder holds either a workbench run or AutoGluon's models.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

SINGLE_ROWS = 30


def measure(folder: Path) -> dict:
    """In a new process, so that loading includes the imports and the first row."""
    started = time.perf_counter()
    import pandas as pd

    test = pd.read_csv(folder / "test.csv")
    if (place := folder / "run/model").exists():
        import workbench

        model = workbench.load(place)
    else:
        from autogluon.tabular import TabularPredictor

        model = TabularPredictor.load(place := folder / "deployed")
        model.persist()
    model.predict(test.head(1))
    loading = time.perf_counter() - started

    def seconds(rows: pd.DataFrame) -> float:
        began = time.perf_counter()
        model.predict(rows)
        return time.perf_counter() - began

    batch = test.sample(10_000, replace=True, random_state=0).reset_index(drop=True)
    return {
        "megabytes": sum(path.stat().st_size for path in place.rglob("*") if path.is_file()) / 2**20,
        "load_seconds": loading,
        "rows_a_second": len(batch) / seconds(batch),
        "one_row_ms": 1000 * median(seconds(test.iloc[[row]]) for row in range(SINGLE_ROWS)),
    }


def deploy(folder: Path) -> None:
    """AutoGluon's own way to keep only what predicting needs."""
    if (saved := next(folder.glob("AutogluonModels/*"), None)) and not (folder / "deployed").exists():
        from autogluon.tabular import TabularPredictor

        TabularPredictor.load(saved).clone_for_deployment(str(folder / "deployed"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    for folder in flags.folders:
        if flags.here:
            print(json.dumps({"run": str(folder)} | {name: round(value, 2) for name, value in measure(folder).items()}))
        else:
            deploy(folder)
            subprocess.run([sys.executable, __file__, str(folder), "--here"], check=True)


if __name__ == "__main__":
    main()
