"""Write a run's folds and out-of-fold predictions as CSV files."""

import argparse
from pathlib import Path


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's folder")
    parser.add_argument("-o", "--out", metavar="FOLDER", type=Path, help="a new folder; default: RUN/export")
    parser.add_argument("--all", action="store_true", help="every member of the pool, not just those of the model")


def run(flags: argparse.Namespace) -> None:
    from workbench.workers.start import start_workers

    out = flags.out or flags.run / "export"
    with start_workers(None) as executor:
        from workbench.jobs.export import run_export

        names = run_export(flags.run, out, executor, has_all=flags.all)
    print("\n".join(str(out / f"{name}.csv") for name in names))
