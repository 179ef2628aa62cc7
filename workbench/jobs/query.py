"""Which rows to label next: for classes the most disputed, and for values those that best cover the rest."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from workbench.api.errors import UserError, warn
from workbench.clustering.batch import usual_distance, varied_batch
from workbench.clustering.covering import as_the_model_sees, covering_batch
from workbench.clustering.points import as_points
from workbench.data.columns.schema import TableReader
from workbench.data.files.dialect import UNSTATED, Dialect, Sheet, Source
from workbench.data.files.reading import read_pieces
from workbench.data.names import free_name
from workbench.data.sampling import sample
from workbench.model.committee import Committee
from workbench.model.model import Model
from workbench.model.several import SeveralModel
from workbench.options.checks import whole
from workbench.options.keywords import public
from workbench.runs.opening import Location, open_run_model, with_fold_models
from workbench.store.folder import MODEL, POOL
from workbench.store.pool import Pool

PIECE_CELLS = 500_000
FEWEST_CANDIDATES = 5000
CANDIDATES_A_PICK = 5
MOST_TRAINING_ROWS = 10_000


@dataclass(frozen=True)
class Candidates:
    """Rows of the file: as they were written, as the model reads them, and what is known of each."""

    cells: pd.DataFrame
    table: pd.DataFrame
    facts: pd.DataFrame  # "row", "labelled", a "hash" of its features, and once it is judged its "disagreement"

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        frames = zip(*((part.cells, part.table, part.facts) for part in parts), strict=True)
        return cls(*(pd.concat(alike, ignore_index=True) for alike in frames))

    def take(self, indices: np.ndarray | pd.Index) -> Self:
        return type(self)(*(one.iloc[indices].reset_index(drop=True) for one in (self.cells, self.table, self.facts)))

    def with_disagreement(self, disagreement: np.ndarray) -> Self:
        return type(self)(self.cells, self.table, self.facts.assign(disagreement=disagreement))

    def shortlist(self, size: int) -> Self:
        """So many rows at random, so many with labels, and if they have been judged, so many of the most disputed."""
        facts = self.facts.sort_values("row")
        facts["repeated"] = facts.duplicated(["hash", "labelled"])
        drawn = facts.sort_values(["labelled", "repeated", "hash"])
        kept = drawn.index[:size].union(drawn.index[drawn["labelled"]][:size])
        if "disagreement" in facts:
            disputed = facts.sort_values(["labelled", "repeated", "disagreement"], ascending=[True, True, False])
            kept = kept.union(disputed.index[:size])
        return self.take(kept.sort_values())


@public
def query(
    run: Location,
    data: Source,
    n: int = 50,
    *,
    measure: str | None = None,
    related: object = None,
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> pd.DataFrame:
    """Pick the rows to label next.

    Parameters
    ----------
    run
        A `Run`, or the path of its folder.
    data
        A pandas, polars or Arrow table, or the path of a file.
    n
        How many rows to pick.
    measure
        Of disagreement: "vote_entropy" or "kl" for classes, and "variance" for values.
    {options}

    Returns
    -------
    DataFrame
        The rows, the most disputed first, after each one's `row`, from 1, and `disagreement`.

    Examples
    --------
    With `houses` and `run` from the example in `help(workbench)`:

    >>> len(workbench.query(run, houses.drop(columns="price"), n=5))
    5
    """
    dialect = Dialect.among(locals())
    model = open_run_model(run)
    if isinstance(model, SeveralModel):
        raise UserError("A query is for a model of one target, and this one has several.")
    model.refuse_forecasts("Choosing rows to label")
    model = with_fold_models(model, run)  # which disagree more than fits on the same rows do
    return run_query(model, data, n, measure, dialect, None if model.target.classes else _training_rows(run), related)


def run_query(
    model: Model,
    source: Source,
    count: int,
    measure: str | None = None,
    dialect: Dialect = UNSTATED,
    training_rows: pd.DataFrame | None = None,
    related: object = None,
) -> pd.DataFrame:
    whole(1)("n", count)
    committee = Committee.of(model, measure)
    with threadpool_limits(1):
        candidates, labelled, rows = _candidates(committee, source, dialect, count, related)
        if model.target.classes:
            chosen = _disputed(candidates, count)
        else:
            chosen = _covering(committee, candidates, [labelled, training_rows], count)
    if len(chosen.facts) < count:
        warn(f"There are only {len(chosen.facts):,} rows to choose from, so all are listed.")
    chosen = chosen.take(chosen.facts.sort_values(["disagreement", "row"], ascending=[False, True]).index)
    cells = chosen.cells
    if isinstance(source, pd.DataFrame):
        cells = source.tail(rows).iloc[chosen.facts["row"] - 1].copy()  # under any further rows of its header
    for index, name in enumerate(["row", "disagreement"]):
        cells.insert(index, free_name(name, cells), chosen.facts[name].to_numpy())
    return cells


def _disputed(candidates: Candidates, count: int) -> Candidates:
    points = as_points(candidates.table)
    points /= usual_distance(points[candidates.facts["hash"].argsort()])
    return candidates.take(varied_batch(points, candidates.facts["disagreement"].to_numpy(), count))


def _covering(
    committee: Committee, candidates: Candidates, labelled: list[pd.DataFrame | None], count: int
) -> Candidates:
    """The most disputed values are those of outlying rows, which teach little about the rest."""
    size = len(candidates.table)
    table = pd.concat([candidates.table, *labelled], ignore_index=True)[candidates.table.columns]
    outputs, variances = committee.judge(table)
    points = as_the_model_sees(as_points(table), outputs.mean(axis=1))
    indices = covering_batch(points[:size], np.sqrt(variances[:size]), points[size:], count)
    return candidates.with_disagreement(variances[:size]).take(indices)


def _training_rows(run: Location) -> pd.DataFrame | None:
    """A model without its run has none."""
    folder = Path(run).parent if Path(run).name == MODEL and not Path(run, POOL).is_dir() else Path(run)
    if not (folder / POOL).is_dir():
        return None
    table = Pool(folder).dataset().table
    return table.take(sample(len(table), MOST_TRAINING_ROWS))


def _candidates(
    committee: Committee, source: Source, dialect: Dialect, count: int, related: object
) -> tuple[Candidates, pd.DataFrame | None, int]:
    """A shortlist, which is all that is held of a long file; some rows that were skipped; and the count of rows."""
    pieces = read_pieces(source, dialect, sys.maxsize if related else PIECE_CELLS)
    size = max(FEWEST_CANDIDATES, CANDIDATES_A_PICK * count)
    first = committee.model.joined(next(pieces), related)
    reader = committee.model.reader(first)
    held = list[Candidates]()
    rows = 0
    for sheet in chain([first], pieces):
        for note in sheet.notes:
            warn(note)
        if len(sheet.cells):
            held = [Candidates.joined([*held, _read(committee, reader, sheet, rows)]).shortlist(size)]
            rows += len(sheet.cells)
    if not held:
        raise UserError(f"The table in {first.name} is empty: it has no rows to choose from.")
    committee.model.refuse(reader.faults())
    for message in reader.warnings():
        warn(message)
    (candidates,) = held
    labelled = candidates.facts["labelled"]
    if labelled.all():
        warn(f"Every row of {first.name} already has a value for {committee.model.target.name!r}, so none is skipped.")
        return candidates, None, rows
    return candidates.take(np.flatnonzero(~labelled)), candidates.table[labelled], rows


def _read(committee: Committee, reader: TableReader, sheet: Sheet, rows_before: int) -> Candidates:
    table = reader.read(sheet)
    target = reader.named(sheet).get(committee.model.target.name)
    facts = {
        "row": rows_before + 1 + np.arange(len(table)),
        "labelled": False if target is None else np.asarray(committee.model.target.is_labelled(target, reader.decimal)),
        "hash": pd.util.hash_pandas_object(table, index=False).to_numpy(),
    }
    if committee.model.target.classes:  # values are shortlisted at random, and judged afterwards
        _, facts["disagreement"] = committee.judge(table)
    return Candidates(sheet.cells, table, pd.DataFrame(facts))
