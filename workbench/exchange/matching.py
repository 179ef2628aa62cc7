"""Finding the rows of one file in another. Where that is in doubt, it is refused."""

import numpy as np
import pandas as pd

from workbench.api.errors import UserError, listed
from workbench.data.cells import as_text

GLANCE = 20  # ids, which can rule a column out
MOST_COLUMNS = 200


def indices_of(options: pd.DataFrame, held: pd.DataFrame, wanter: str, holder: str) -> np.ndarray:
    """For each wanted row of ids, the index of the one held row that has them."""
    ours, theirs = (pd.MultiIndex.from_arrays([as_text(ids[name]) for name in ids]) for ids in (options, held))
    if not theirs.is_unique:
        if ours.equals(theirs):
            return np.arange(len(ours))
        repeated = theirs[theirs.duplicated()][0][0]
        raise UserError(f"Rows cannot be matched by {listed(held)}: {holder} repeats {repeated!r}.")
    indices = theirs.get_indexer(ours)
    absent = indices < 0
    if absent.any():
        examples = f"{listed(options)} {listed((key[0] for key in ours[absent][:3]), 3)}"
        raise UserError(f"The rows do not match: {holder} lacks {absent.sum():,} of {wanter}, such as {examples}.")
    return indices


def indices_by_values(ids: pd.Series, holder: str, rows: pd.DataFrame, whose: str) -> np.ndarray:
    """The indices of ids whose name the rows lack, read as another column's values or as row numbers."""
    text = as_text(ids)
    readings = {}
    for name in rows.columns[:MOST_COLUMNS]:
        if not rows[name].head(GLANCE).is_unique:
            continue
        column = pd.Index(as_text(rows[name]))
        if column.is_unique:
            readings[f"values of {name!r}"] = column.get_indexer(text)
    readings = {meaning: indices for meaning, indices in readings.items() if _is_shuffle(indices, len(rows))}
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(float)
    if _is_shuffle(numbers - numbers.min(), len(rows)) and (numbers.min() in (0, 1) or not readings):
        readings["row numbers"] = (numbers - numbers.min()).astype(int)
    if len({indices.tobytes() for indices in readings.values()}) == 1:
        return next(iter(readings.values()))
    doubt = f"could hold {' or '.join(readings)}" if readings else f"matches nothing in {whose}"
    raise UserError(
        f"The rows do not match: {ids.name!r} in {holder} {doubt}. Give it the name of the column that it stands for."
    )


def _is_shuffle(indices: np.ndarray, count: int) -> bool:
    return np.array_equal(np.sort(indices), np.arange(count))
