"""Values that stand for a blank, such as -999: finding the suspects, and blanking those that the user names."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from workbench.api import shell
from workbench.api.errors import listed
from workbench.data.cells import TEXT, as_text, is_text, to_numbers
from workbench.data.names import column_meant

Markers = Mapping[str, Sequence[str]]  # by column, the values that count as missing

NINES = re.compile(r"-?9{2,}(\.9+)?")
MOST_SUSPECTS = 5  # different values at each end of a column
FEWEST_OTHERS = 8  # different values
# How far from all other values a suspect lies, in units of their range. One wild target does more harm than a feature.
TARGET_GAP, FEATURE_GAP, NINES_GAP = 20, 100, 1
MOST_WARNINGS = 5


def markers_of(given: Iterable[str], columns: Collection[str], usual: Collection[str]) -> dict[str, list[str]]:
    """From texts such as `age=-999`. A bare value holds for each of the `usual` columns."""
    markers: dict[str, list[str]] = {}
    for item in given:
        column, _, value = item.rpartition("=")
        for name in [column_meant(column.strip(), columns)] if column else usual:
            markers.setdefault(name, []).append(value.strip())
    return markers


def blanked(cells: pd.DataFrame, markers: Markers, decimal: str) -> pd.DataFrame:
    """A number is matched however it is written, as -999.0 or -9.99e2."""
    cells = cells.copy(deep=False) if markers else cells
    for name in markers.keys() & set(cells):
        column, numbers = cells[name], to_numbers(pd.Series(markers[name], dtype=TEXT), ".").dropna()
        is_marked = pd.Series(False, column.index) if column.dtype.kind == "f" else as_text(column).isin(markers[name])
        if len(numbers) and column.dtype.kind != "M":
            is_marked |= to_numbers(column, decimal).isin(numbers)
        if is_marked.any():
            cells[name] = column.mask(is_marked, "" if is_text(column) else None)
    return cells


def marker_warnings(columns: Iterable[tuple[str, np.ndarray]], target: str, rows: np.ndarray) -> list[str]:
    """`rows` are the rows' numbers in the file."""
    found = [
        (name, values, _suspects(values, TARGET_GAP if name == target else FEATURE_GAP)) for name, values in columns
    ]
    found = [one for one in found if one[2]]
    warnings = []
    for name, values, suspects in found[:MOST_WARNINGS]:
        held, spelt = rows[np.isin(values, suspects)].tolist(), list(map(_spelt, suspects))
        flags = " ".join(f"--missing {shell.quote(f'{name}={one}')}" for one in spelt)
        warnings.append(
            f"{'The target' if name == target else 'Column'} {name!r} has {' and '.join(spelt)}, far from its other "
            f"values, in {len(held):,} {'rows' if held[1:] else 'row'} ({listed(held, 5)}). "
            f"If that is an error or stands for a blank, mark it as missing with {flags}."
        )
    if rest := found[MOST_WARNINGS:]:
        pairs = listed(f"{name}={_spelt(suspects[0])}" for name, _, suspects in rest)
        warnings.append(f"More columns have such values: {pairs}. --missing VALUE marks one in every column.")
    return warnings


def _suspects(values: np.ndarray, gap: float) -> list[float]:
    different = np.unique(values[~np.isnan(values)])
    if len(different) <= FEWEST_OTHERS:  # codes and ratings
        is_apart = len(different) > 2 and (steps := np.diff(different)).max() > 10 * (steps.sum() - steps.max())
        return [one for one in different[[0, -1]].tolist() if _is_nines(one)] if is_apart else []
    most = min(MOST_SUSPECTS, (len(different) - FEWEST_OTHERS + 1) // 2)
    reach, suspects = different[-1 - most] - different[most], []
    for inwards in (different[: most + 1].tolist(), different[: -most - 2 : -1].tolist()):
        count = 0
        for index, (value, nearest) in enumerate(pairwise(inwards)):
            distance = abs(nearest - value)
            span = reach + abs(nearest - inwards[-1])
            is_apart = distance > NINES_GAP * span
            if (
                distance > gap * span
                or (is_apart and value == -1)
                or ((is_apart or value < 0 <= nearest) and _is_nines(value))
            ):
                count = index + 1
        suspects += inwards[:count]
    return suspects


def _is_nines(value: float) -> bool:
    return bool(NINES.fullmatch(_spelt(value)))


def _spelt(value: float) -> str:
    return repr(value).removesuffix(".0")
