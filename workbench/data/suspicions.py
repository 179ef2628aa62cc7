"""Signs that the data will mislead the model, or that its score will be too good to be true."""

import re
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd
import scipy

from workbench.api import shell
from workbench.api.errors import listed
from workbench.data.dataset import Dataset
from workbench.data.missing import marker_warnings

JUDGED_ROWS = 5000
JUDGED_CELLS = 5_000_000
REPEATED_SHARE = 0.1
GIVEAWAY = 0.02  # of the error of a random guess
FEWEST_SUBJECTS = 10
SUBJECT = re.compile(
    r"(?i:(.*[ _.-])?(uu)?id|(customer|client|user|patient|subject|participant|person|student|member|speaker|account"
    r"|household|session|device)([ _.#-]*(id|no|nr|number|code|name|key))?[.#]?)|.*[a-z](Id|ID)"
)
SERIAL = re.compile(r"([A-Za-z]+)[ _-]?[0-9]{3,}")  # such as P0042


def suspicions(dataset: Dataset, order_by: str | None = None) -> list[str]:
    table, metadata, target = dataset.table, dataset.row_metadata, dataset.target
    numbers = chain(
        [(target.name, dataset.y)] * (not target.classes),
        ((name, cells.to_numpy()) for name, cells in table.items() if cells.dtype.kind == "f"),
    )
    found = marker_warnings(numbers, target.name, metadata["row"].to_numpy())
    if not {"group", "time", "fold"} & set(metadata):
        suspects = (name for name, dtype in table.dtypes.items() if SUBJECT.fullmatch(name) or _is_serial(dtype))
        if names := [name for name in suspects if _repeats(table[name])]:
            found.append(
                f"There seems to be an identifier that repeats in {listed(names)}, and random folds put its rows on "
                f"both sides. If new rows will have new values of it, pass --group-by {shell.quote(names[0])}."
            )
        if (share := _repeated_share(table)) > REPEATED_SHARE:
            found.append(
                f"{share:.0%} of the rows repeat another row. If they are copies, the score is too good: remove them, "
                "or keep them together with --group-by."
            )
    if not {"time", "fold"} & set(metadata) and (names := list(table.select_dtypes("datetime"))):
        found.append(
            f"There are dates in {listed(names)}, and random folds let the future train for the past. "
            f"If the model is for later rows, pass --order-by {shell.quote(names[0])}."
        )
    rows = _sample(dataset.y, min(JUDGED_ROWS, max(JUDGED_CELLS // table.shape[1], 300)))
    # A target that follows the time is a trend, and the splits already keep the future out.
    if names := [name for name in _leaks(table.take(rows), dataset.y[rows]) if name != order_by]:
        found.append(
            f"{'Each of ' * (len(names) > 1)}{listed(names)} alone predicts the target almost perfectly. If that is "
            f"not known when a prediction is needed, it is a leak: leave it out with "
            f"--drop {shell.quote(','.join(names))}."
        )
    return found


def as_numbers(table: pd.DataFrame) -> np.ndarray:
    """Each column as floats that are equal where its cells are, and in their order if they have one."""
    matrix = np.empty(table.shape, order="F")
    is_float = np.array([dtype.kind == "f" for dtype in table.dtypes])
    matrix[:, is_float] = table.loc[:, is_float].to_numpy(float)
    for index in np.flatnonzero(~is_float):
        codes = pd.factorize(table.iloc[:, index], sort=True)[0]
        matrix[:, index] = np.where(codes < 0, np.nan, codes)
    return matrix


def _is_serial(dtype: object) -> bool:
    """Whether a column's values are all the same word and a number."""
    if not isinstance(dtype, pd.CategoricalDtype) or len(dtype.categories) < FEWEST_SUBJECTS:
        return False
    prefixes = {found and found[1] for found in map(SERIAL.fullmatch, dtype.categories[:100])}
    return len(prefixes) == 1 and None not in prefixes


def _repeats(cells: pd.Series) -> bool:
    is_quantity = cells.dtype.kind == "f" and (cells % 1 > 0).any()
    return not is_quantity and FEWEST_SUBJECTS <= cells.nunique() < cells.count()


def _repeated_share(table: pd.DataFrame) -> float:
    """Beyond what chance gives: a few coarse columns must repeat, and that is no sign of copies."""
    generator = np.random.default_rng(0)
    if (share := _share_of_repeats(cells for _, cells in table.items())) <= REPEATED_SHARE:
        return share
    by_chance = _share_of_repeats(cells.take(generator.permutation(len(table))) for _, cells in table.items())
    return share if by_chance < share / 3 else 0.0


def _share_of_repeats(columns: Iterable[pd.Series]) -> float:
    """It stops once few enough are left, which on most tables takes only a few columns."""
    keys = np.zeros(1, np.uint64)
    for index, cells in enumerate(columns, 1):
        keys = pd.util.hash_array(keys) ^ pd.util.hash_pandas_object(cells, index=False).to_numpy()
        if index.bit_count() == 1 and (share := 1 - len(pd.unique(keys)) / len(keys)) <= REPEATED_SHARE:
            return share
    return 1 - len(pd.unique(keys)) / len(keys)


def _sample(y: np.ndarray, size: int) -> np.ndarray:
    """Rows in a random order. Rare classes keep theirs."""
    rows = np.random.default_rng(0).permutation(len(y))
    if y.dtype.kind == "f" or len(y) <= size:
        return rows[:size]
    return rows[pd.Series(y[rows]).groupby(y[rows]).cumcount().to_numpy() < max(size // (y.max() + 1), 5)]


def _leaks(table: pd.DataFrame, y: np.ndarray) -> list[str]:
    """Columns that, once the rows are sorted by them, leave nearly every row beside one with its own target."""
    is_regression = y.dtype.kind == "f"
    values = scipy.stats.rankdata(y) if is_regression else y
    steps = np.diff(values[np.argsort(as_numbers(table), axis=0, kind="stable")], axis=0)
    if is_regression:
        ratios = (steps**2).mean(axis=0) / (2 * values.var() or 1)
    else:  # sorted perfectly, the classes still meet once each
        shares = np.bincount(y) / len(y)
        changes = np.maximum((steps != 0).sum(axis=0) - np.count_nonzero(shares) + 1, 0)
        ratios = changes / len(y) / (1 - shares @ shares or 1e-12)
        ratios += np.sort(shares)[-2:].min() * len(y) < 5  # a few rows can lie together by chance
    return list(table.columns[ratios < GIVEAWAY]) if len(y) >= 30 else []
