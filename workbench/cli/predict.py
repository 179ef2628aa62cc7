"""Predict for new rows, as CSV."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from workbench.api.errors import UserError, unknown_name


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's folder, or its model folder")
    parser.add_argument("file", metavar="FILE", type=Path, help="a CSV file with the training columns")
    parser.add_argument("-o", "--out", metavar="OUT", type=Path, help="default: standard output")
    parser.add_argument("--proba", action="store_true", help="add a column proba_LABEL for each class")
    parser.add_argument("--threshold", metavar="P", type=float, help="say positive from this probability up")
    parser.add_argument("--id", metavar="COLUMN", help="copy this column of FILE to the front")


def run(flags: argparse.Namespace) -> None:
    from workbench.data.reading import read_cells
    from workbench.model.folder import load_model
    from workbench.workflows.run import model_folder

    folder, cells = model_folder(flags.run), read_cells(flags.file)
    if flags.out and flags.out.is_file() and flags.out.samefile(flags.file):
        raise UserError(f"Writing to {flags.out} would overwrite the input. Choose another -o.")
    if flags.id is not None and flags.id not in cells:
        raise unknown_name("column", flags.id, cells.columns, flags.file.name)
    with redirect_stdout(sys.stderr):  # a plugin may print
        model = load_model(folder)
        table = model.predict_cells(cells, flags.file.name, proba=flags.proba, threshold=flags.threshold)
    if flags.id is not None:
        table.insert(0, flags.id, cells[flags.id], allow_duplicates=True)
    if flags.out is None:
        table.to_csv(sys.stdout, index=False)
        return
    try:
        table.to_csv(flags.out, index=False)
    except OSError as error:
        raise UserError(f"Cannot write {flags.out}: {error.strerror or error}.") from None
    print(f"Wrote {len(table):,} predictions to {flags.out}.", file=sys.stderr)
