"""Which rows to label next: those on which a model's members disagree most, and that are unlike each other."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from workbench.api.errors import UserError, warn
from workbench.clustering.batch import usual_distance, varied_batch
from workbench.clustering.points import as_points
from workbench.data.dialect import UNSTATED, Dialect, Sheet, Source
from workbench.data.reading import read_pieces
from workbench.data.schema import TableReader
from workbench.data.target import is_labelled
from workbench.model.committee import Committee
from workbench.model.model import Model
from workbench.options.checks import whole
from workbench.runs.run import Location, open_run_model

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

    def take(self, indices: np.ndarray | pd.Index) -> Self:
        return type(self)(*(one.iloc[indices].reset_index(drop=True) for one in (self.cells, self.table, self.facts)))

    def shortlist(self, size: int) -> Self:
        """The most disputed rows, and as many at random, which give the scale and are not all of one kind."""
        facts = self.facts.sort_values("row")
        facts["repeated"] = facts.duplicated(["hash", "labelled"])
        disputed = facts.sort_values(["labelled", "repeated", "disagreement"], ascending=[True, True, False])
        drawn = facts.sort_values(["labelled", "repeated", "hash"])
        return self.take(drawn.index[:size].union(disputed.index[:size]))


def query(
    run: Location,
    data: Source,
    n: int = 50,
    *,
    measure: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> pd.DataFrame:
    """The `n` rows of `data` to label next, the most disputed first, after each one's `row` and `disagreement`.

    `row` counts from 1. A pandas frame's rows keep their index. The options are the flags of `workbench query`.
    """
    dialect = Dialect(sheet=sheet, header=header, separator=separator, decimal=decimal, dates=dates)
    return run_query(open_run_model(run), data, n, measure, dialect)


def run_query(
    model: Model, source: Source, count: int, measure: str | None = None, dialect: Dialect = UNSTATED
) -> pd.DataFrame:
    whole(1)("n", count)
    with threadpool_limits(1):
        candidates = _candidates(Committee.of(model, measure), source, dialect, count)
        points = as_points(candidates.table)
        points /= usual_distance(points[candidates.facts["hash"].argsort()])
        indices = varied_batch(points, candidates.facts["disagreement"].to_numpy(), count)
    if len(indices) < count:
        warn(f"There are only {len(indices):,} rows to choose from, so all are listed.")
    ranked = candidates.facts.iloc[indices].sort_values(["disagreement", "row"], ascending=[False, True])
    chosen = candidates.take(ranked.index)
    cells = source.iloc[chosen.facts["row"] - 1].copy() if isinstance(source, pd.DataFrame) else chosen.cells
    for index, name in enumerate(["row", "disagreement"]):
        heading = name
        while heading in cells:
            heading += "_"
        cells.insert(index, heading, chosen.facts[name].to_numpy())
    return cells


def _candidates(committee: Committee, source: Source, dialect: Dialect, count: int) -> Candidates:
    """A shortlist is all that is held, however long the file is."""
    pieces, size = read_pieces(source, dialect, PIECE_CELLS), max(FEWEST_CANDIDATES, CANDIDATES_A_PICK * count)
    first = next(pieces)
    reader, held, rows = committee.model.reader(first), list[Candidates](), 0
    for sheet in chain([first], pieces):
        for note in sheet.notes:
            warn(note)
        if len(sheet.cells):
            held = [Candidates.joined([*held, _judged(committee, reader, sheet, rows)]).shortlist(size)]
            rows += len(sheet.cells)
    if not held:
        raise UserError(f"The table in {first.name} is empty: it has no rows to choose from.")
    for message in reader.warnings():
        warn(message)
    (candidates,) = held
    if (labelled := candidates.facts["labelled"]).all():
        warn(f"Every row of {first.name} already has a value for {committee.model.target.name!r}, so none is skipped.")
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
