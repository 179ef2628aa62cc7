"""Which rows to label next: those on which a model's members disagree most, and that are unlike each other."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from workbench.api.errors import UserError
from workbench.clustering.batch import usual_distance, varied_batch
from workbench.clustering.points import as_points
from workbench.data.dialect import UNSTATED, Dialect, Sheet, Source
from workbench.data.reading import read_pieces
from workbench.data.schema import TableReader
from workbench.data.target import is_labelled
from workbench.model.committee import Committee
from workbench.model.model import DataWarning, Model

PIECE_CELLS = 500_000
ROWS_AT_ONCE = 5000
FEWEST_CANDIDATES = 5000
CANDIDATES_A_PICK = 5


@dataclass(frozen=True)
class Candidates:
    """Rows of the file: as they were written, as the model reads them, and what is known of each."""

    cells: pd.DataFrame
    table: pd.DataFrame
    facts: pd.DataFrame  # "row", "disagreement", "labelled", and a "hash" of its features

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        frames = zip(*((part.cells, part.table, part.facts) for part in parts), strict=True)
        return cls(*(pd.concat(alike, ignore_index=True) for alike in frames))

    def take(self, places: np.ndarray | pd.Index) -> Self:
        return type(self)(*(one.iloc[places].reset_index(drop=True) for one in (self.cells, self.table, self.facts)))

    def shortlist(self, size: int) -> Self:
        """The most disputed rows, and as many at random, which give the scale and are not all of one kind."""
        facts = self.facts.sort_values("row")
        facts["repeated"] = facts.duplicated(["hash", "labelled"])
        disputed = facts.sort_values(["labelled", "repeated", "disagreement"], ascending=[True, True, False])
        drawn = facts.sort_values(["labelled", "repeated", "hash"])
        return self.take(drawn.index[:size].union(disputed.index[:size]))


def query(
    model: Model, source: Source, count: int, measure: str | None = None, dialect: Dialect = UNSTATED
) -> pd.DataFrame:
    """The chosen rows' cells, after each one's number in the file and its disagreement, the greatest first."""
    if count < 1:
        raise UserError(f"-n takes a whole number from 1 up, not {count}.")
    with threadpool_limits(1):
        candidates = _candidates(Committee.of(model, measure), source, dialect, count)
        points = as_points(candidates.table)
        points /= usual_distance(points[candidates.facts["hash"].argsort()])
        places = varied_batch(points, candidates.facts["disagreement"].to_numpy(), count)
    if len(places) < count:
        _warn(f"There are only {len(places):,} rows to choose from, so all are listed.")
    ranked = candidates.facts.iloc[places].sort_values(["disagreement", "row"], ascending=[False, True])
    chosen = candidates.take(ranked.index)
    for place, name in enumerate(["row", "disagreement"]):
        heading = name
        while heading in chosen.cells:
            heading += "_"
        chosen.cells.insert(place, heading, chosen.facts[name])
    return chosen.cells


def _candidates(committee: Committee, source: Source, dialect: Dialect, count: int) -> Candidates:
    """A shortlist is all that is held, however long the file is."""
    pieces, size = read_pieces(source, dialect, PIECE_CELLS), max(FEWEST_CANDIDATES, CANDIDATES_A_PICK * count)
    first = next(pieces)
    reader, held, rows = committee.model.reader(first), list[Candidates](), 0
    for sheet in chain([first], pieces):
        for note in sheet.notes:
            _warn(note)
        if len(sheet.cells):
            held = [Candidates.joined([*held, _judged(committee, reader, sheet, rows)]).shortlist(size)]
            rows += len(sheet.cells)
    if not held:
        raise UserError(f"The table in {first.name} is empty: it has no rows to choose from.")
    for message in reader.warnings():
        _warn(message)
    (candidates,) = held
    if (labelled := candidates.facts["labelled"]).all():
        _warn(f"Every row of {first.name} already has a value for {committee.model.target.name!r}, so none is skipped.")
        return candidates
    return candidates.take(np.flatnonzero(~labelled))


def _judged(committee: Committee, reader: TableReader, sheet: Sheet, rows_before: int) -> Candidates:
    table, target = reader.read(sheet), reader.named(sheet).get(committee.model.target.name)
    chunks = (table[start : start + ROWS_AT_ONCE] for start in range(0, len(table), ROWS_AT_ONCE))
    facts = {
        "row": rows_before + 1 + np.arange(len(table)),
        "disagreement": np.concatenate([committee.disagreement(chunk.reset_index(drop=True)) for chunk in chunks]),
        "labelled": False if target is None else np.asarray(is_labelled(target, reader.decimal)),
        "hash": pd.util.hash_pandas_object(table, index=False).to_numpy(),
    }
    return Candidates(sheet.cells, table, pd.DataFrame(facts))


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=3)
