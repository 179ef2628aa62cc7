"""Predicting for a file, piece by piece, so that its size does not matter."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import pandas as pd

from workbench.api.errors import unknown_name
from workbench.data.dialect import Dialect, Sheet
from workbench.data.reading import read_pieces, read_sheet
from workbench.model.graph import Outside
from workbench.model.model import DataWarning, Model, Wanted
from workbench.workflows.outside import additions, read_for_rows
from workbench.workflows.submission import Form, wants_probabilities

PIECE_CELLS = 400_000


def predictions(
    model: Model, file: Path, dialect: Dialect, wanted: Wanted, identifier: str | None, added: Sequence[str]
) -> Iterator[tuple[pd.DataFrame, float]]:
    """Each piece's answers, with the share of the file that is done. Added predictions need the file whole."""
    given = _additions(model, wanted, added)
    pieces = read_pieces(file, dialect, sys.maxsize if given else PIECE_CELLS)
    first = next(pieces)
    if identifier is not None and identifier not in first.cells:
        raise unknown_name("column", identifier, first.cells.columns, first.name)
    reader, outside, notes = model.reader(first), _outside(model, given, first), []
    for piece in chain([first], pieces):
        answers = model.answer(reader.read(piece), wanted, outside)
        if identifier is not None:
            answers.insert(0, identifier, piece.cells[identifier].array, allow_duplicates=True)
        notes += piece.notes
        yield answers, piece.progress
    for message in notes + reader.warnings():
        warnings.warn(message, DataWarning, stacklevel=1)


def submission(
    model: Model,
    file: Path,
    dialect: Dialect,
    like: Path,
    submit: str | None,
    threshold: float | None,
    added: Sequence[str],
) -> pd.DataFrame:
    wanted = Wanted(proba=bool(model.target.classes), threshold=threshold)
    given, test = _additions(model, wanted, added), read_sheet(file, dialect)
    wants = wants_probabilities(submit, model.scores_probabilities and threshold is None, model.target)
    form = Form.like(read_sheet(like), test, model.target, wants)
    for message in form.notes:
        warnings.warn(message, DataWarning, stacklevel=1)
    return form.fill(model.predict(test, wanted, _outside(model, given, test)))


def _additions(model: Model, wanted: Wanted, added: Sequence[str]) -> dict[str, Path]:
    """One that the blend gave no weight is not needed, so only a misspelling of a needed one is an error."""
    given = {one.name: one.files[0] for one in additions(added, "NAME=FILE", 1)}
    model.check(wanted, given)
    return {name: given[name] for name in model.graph.outside}


def _outside(model: Model, given: dict[str, Path], rows: Sheet) -> Outside:
    return {name: read_for_rows(path, rows, model.target, model.log_target) for name, path in given.items()}
