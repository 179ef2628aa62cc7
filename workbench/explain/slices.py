"""The model's score on slices of the rows: by period, or by the values of a column."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from workbench.api.errors import unknown_name
from workbench.data.dataset import Dataset
from workbench.data.names import column_meant
from workbench.data.problem import Problem
from workbench.explain.findings import Tables
from workbench.model.scoring import Rule, score
from workbench.options.search import Options

MOST_SLICES = 16
RANGES = 8
PERIODS = ("h", "D", "W", "M", "Q", "Y")


def slice_columns(dataset: Dataset, options: Options) -> dict[str, pd.Series]:
    """The columns to give scores by, under the names of their tables."""
    table, metadata, slice_by = dataset.table, dataset.row_metadata, options.slice_by
    roles = {"group": options.group_by, "time": options.order_by}
    others = {name: metadata[role].rename(name) for role, name in roles.items() if name and role in metadata}
    slice_by = slice_by and column_meant(slice_by, [*others, *table.columns.difference(list(others))])
    if slice_by is not None and slice_by not in others and slice_by not in table:
        raise unknown_name("column", slice_by, [*others, *table], "the features, groups or times for --slice-by")
    period = options.order_by or next((name for name, dtype in table.dtypes.items() if dtype.kind == "M"), None)
    names = {"scores_by_period": period if period != slice_by else None, "scores_by_column": slice_by}
    return {key: others[name] if name in others else table[name] for key, name in names.items() if name is not None}


def slice_tables(problem: Problem, predictions: np.ndarray, rule: Rule, columns: Mapping[str, pd.Series]) -> Tables:
    """A worker's job. `columns` holds the scored rows' values, by the name of the table to make."""
    truth, tables = problem.truth, {}

    def line(rows: np.ndarray) -> tuple[int, float, float]:
        try:
            found = score(truth[rows], predictions[rows], rule)
        except ValueError:  # a metric may refuse a slice that lacks a class
            found = np.nan
        return len(rows), found, truth[rows].mean_loss(predictions[rows])

    for name, values in columns.items():
        codes, labels = sliced(values)
        found = [(label, np.flatnonzero(codes == code)) for code, label in enumerate([*labels, "(blank)"])]
        lines = [(values.name, label, *line(rows)) for label, rows in found if len(rows)]
        tables[name] = pd.DataFrame(lines, columns=["column", "slice", "rows", "score", "loss"])
    return tables


def sliced(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's slice, and the slices' labels in order. Blanks come after the last."""
    if values.dtype.kind == "M":
        values = _periods(values)
    if values.nunique() <= MOST_SLICES:
        codes, levels = pd.factorize(values, sort=True)
        labels = [f"{level:.15g}" if isinstance(level, float) else str(level) for level in levels]
    elif values.dtype.kind in "iuf" or isinstance(values.dtype, pd.PeriodDtype):
        ranges = (values.rank(method="min") - 1) * RANGES // values.count()
        codes = pd.factorize(ranges, sort=True)[0]
        labels = [_span(part.min(), part.max()) for _, part in values.groupby(ranges)]
    else:
        common = values.value_counts().index[: MOST_SLICES - 1].astype(object)
        codes, labels = common.get_indexer(values), [*map(str, common), "(others)"]
        codes[codes < 0] = len(common)
    return np.where(values.isna(), len(labels), codes), labels


def _periods(dates: pd.Series) -> pd.Series:
    """In the shortest unit of the calendar that gives few enough."""
    ends = pd.DatetimeIndex([dates.min(), dates.max()])
    spans = {unit: np.ptp(ends.to_period(unit).asi8) for unit in PERIODS}
    return dates.dt.to_period(next((unit for unit in PERIODS if spans[unit] < MOST_SLICES), "Y"))


def _span(low: object, high: object) -> str:
    ends = [
        f"{end:.{15 if end % 1 == 0 or abs(end) >= 1e4 else 4}g}" if isinstance(end, float) else str(end)
        for end in (low, high)
    ]
    return " to ".join(dict.fromkeys(ends))
