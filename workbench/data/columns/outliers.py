"""Numbers that do not belong with the rest of their column: codes for a blank, such as -999, and wild values."""

import re
from collections.abc import Collection

import numpy as np

_NINES = [float(f"{'9' * whole}.{'9' * decimals}") for whole in range(2, 13) for decimals in range(5)]
_NEAR_NINES = [float("9" * count + last) for count in range(2, 9) for last in "678"]  # surveys number their reasons
_REPEATS = [float(digit * count) for digit in "678" for count in range(3, 10)]
_EITHER_SIGN = [*_NINES, *_NEAR_NINES, *_REPEATS, 97.0, 98.0, 2.0**15 - 1, 2.0**31 - 1]
_ONLY_NEGATIVE = [1.0, 9.0, 9.9, 9.99, 9.999, 77.0, 88.0, 999.25, 2.0**15, 2.0**31]
_WRITTEN = [*_EITHER_SIGN, 2.0**16 - 1, 2.0**32 - 1, *(-one for one in [*_EITHER_SIGN, *_ONLY_NEGATIVE])]
# Each code by the values that it is stored as: single precision makes -999.98999 of -999.99.
CODES = {float(np.float32(code)): code for code in _WRITTEN if abs(code) < 1e5} | {code: code for code in _WRITTEN}
_NEGATIVE_NINES = np.array([stored for stored, code in CODES.items() if -code in _NINES])

MONEY = re.compile(r"price|cost|amount|fees?\b|fare|\brent|salary|wage|revenue|sales|spend|charge|payment|claim", re.I)
LEAST_GAP = 9  # below the others. So -9 is a code among counts, and -1 among adults' ages but not beside 0
HIGH_GAP, HIGH_GAP_IN_MONEY = 5, 100  # above the others, in units of their range
FEW_VALUES = 8
SPIKE = 10  # times as common as any value near it

MOST_WILD = 20  # different values
TAIL_ROWS = 20
TAIL_STEPS = 12  # a power law takes a step so much longer than its usual one in about 1 of 10,000 tables


def codes_among(numbers: np.ndarray, *, is_money: bool = False) -> list[float]:
    """The values that plainly stand for a blank. Each counts once, so a code may fill one row or nearly all."""
    lowest, highest = np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=-np.inf)
    if lowest > -99 and lowest not in CODES and highest not in CODES:
        return []  # as for most columns, with no need to sort them
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    low = sorted({*_low_codes(values), *_spikes(values, counts)})
    return low + _high_codes(values[~np.isin(values, low)], is_money)


def wild_among(numbers: np.ndarray, least_ratio: float) -> list[float]:
    """The few values that lie too far out for the column's own tail, and hold most of its variance. Farthest first.

    One row must be `least_ratio` times as far from the median as any other. Several may be a kind of their own, and
    must be farther.
    """
    known = numbers[np.isfinite(numbers)]
    if not len(known):
        return []
    distances = np.abs(known - np.median(known))
    if distances.max() <= least_ratio * np.median(distances):
        return []
    order = np.argsort(-distances)[: np.count_nonzero(distances)]
    known, distances = known[order], distances[order]
    ratios = distances[:-1] / distances[1:]
    for rows in np.flatnonzero(ratios > least_ratio)[::-1] + 1:
        wild = list(dict.fromkeys(known[:rows].tolist()))
        others = distances[rows:]
        is_few = rows <= max(len(numbers) / 20, 2) and len(wild) <= MOST_WILD
        is_one_value = len(wild) == 1 and wild != [0] and len(np.unique(others)) > FEW_VALUES
        is_apart = ratios[rows - 1] > max(least_ratio * min(rows, 10), _longest_honest_step(others))
        if (is_few or is_one_value) and is_apart and (distances[:rows] ** 2).sum() > (others**2).sum():
            return wild
    return []


def _longest_honest_step(distances: np.ndarray) -> float:
    """How many times the largest of these falling distances the next might be, by the tail's index (Hill 1975)."""
    tail = distances[: min(TAIL_ROWS, len(distances) // 2) + 1]
    if len(tail) < 4:
        return np.inf
    return float(np.exp(min(TAIL_STEPS * np.log(tail[:-1] / tail[-1]).mean(), 100)))


def _low_codes(values: np.ndarray) -> list[float]:
    """Find the negative codes, which lie at least twice as far below zero as any other value."""
    for count in range(_leading_codes(values), 0, -1):
        code, lowest = values[count - 1], values[count]
        if code < 2 * min(lowest, 0) and lowest - code >= LEAST_GAP:
            return values[:count].tolist()
    return []


def _high_codes(values: np.ndarray, is_money: bool) -> list[float]:
    """Find the positive codes. They must lie much farther out, since 99 and 999 are also ages and prices."""
    for count in range(_leading_codes(values[::-1]), 0, -1):
        code, others = values[-count], values[:-count]
        gap = HIGH_GAP_IN_MONEY if is_money or _end_in_nines(others) else HIGH_GAP
        times = 3 if len(others) > FEW_VALUES else 8  # the range of a few values says little
        if len(others) > 1 and code > max(others[-1] + gap * np.ptp(others), times * np.abs(others).max()):
            return values[-count:].tolist()
    return []


def _spikes(values: np.ndarray, counts: np.ndarray) -> list[float]:
    """Negative nines amid real values, but far commoner than those. The refunds of a price of 99 are not."""
    found = []
    for place in np.flatnonzero(np.isin(values, _NEGATIVE_NINES)):
        near = [*counts[max(place - 5, 0) : place], *counts[place + 1 : place + 6], *counts[values == -values[place]]]
        if len(near) >= 5 and counts[place] >= SPIKE * max(near):
            found.append(float(values[place]))
    return found


def _leading_codes(values: Collection[float]) -> int:
    """How many of the first values look like codes. One is always left to compare them with."""
    return next((count for count, value in enumerate(values) if value not in CODES), len(values) - 1)


def _end_in_nines(values: np.ndarray) -> bool:
    """Whether most of the values end in a nine, as shops' prices do."""
    return bool(np.mean([f"{value:g}".endswith("9") for value in values[-100:]]) > 0.5)
