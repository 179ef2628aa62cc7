"""A model's results for groups of rows, with 95% intervals, and the largest gap between two groups."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from workbench.data.columns.slicing import Slices
from workbench.data.posing.decision import Decision
from workbench.data.posing.truth import Rows, Truth
from workbench.model.intervals import shares_under
from workbench.model.scoring import score

RATES = ("selection_rate", "false_positive_rate", "false_negative_rate")
GAP_COLUMNS = ["column", "measure", "gap", "low", "high", "highest", "lowest", "is_clear"]
Z = float(ndtri(0.975))
BLOCKS = 10
FEWEST_ROWS = 10  # behind a figure, for it to have a part in a gap


class Estimate(NamedTuple):
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    rows: int = 0


def compare_groups(
    truth: Truth, predictions: np.ndarray, rule: Decision, columns: Mapping[str, Slices], blocks: int = BLOCKS
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A line for each group, and one for each column and measure with its largest gap. Rates need two classes."""
    is_binary = truth.head.positive is not None
    lines = []
    gaps = []
    for name, slices in columns.items():
        groups = []
        for code in np.unique(slices.codes):
            rows = np.flatnonzero(slices.codes == code)
            own = truth[rows]
            outputs = predictions[rows]
            label = slices.labels[code]
            found = {"score": _score(own, outputs, rule, blocks)}
            found |= _rates(own, rule.decide(outputs)) if is_binary else dict.fromkeys(RATES, Estimate())
            line = {"column": name, "level": label, "rows": len(rows)} | {key: one.value for key, one in found.items()}
            ends = {f"{key}_{end}": getattr(one, end) for key, one in found.items() for end in ("low", "high")}
            covered = shares_under(own, outputs) if own.head.quantiles and own.shares.sum() > 0 else {}
            under = {f"under_q{level}": share for level, share in covered.items()}
            lines.append(line | ends | {"loss": own.mean_loss(outputs)} | under)
            groups.append((label, found))
        for measure in ("score", *RATES):
            gaps += _largest_gap(name, measure, [(label, found[measure]) for label, found in groups])
    return pd.DataFrame(lines), pd.DataFrame(gaps, columns=GAP_COLUMNS)


def _score(truth: Truth, predictions: np.ndarray, rule: Decision, blocks: int) -> Estimate:
    """A metric need not be a mean over rows, so its interval comes from leaving out one block of them at a time."""

    def score_on(rows: Rows) -> float:
        try:
            return score(truth[rows], predictions[rows], rule)
        except ValueError:  # a metric may refuse rows that lack a class
            return np.nan

    value, margin = score_on(slice(None)), np.nan
    if 0 < blocks <= len(truth):
        block_of = np.random.default_rng(0).permutation(len(truth)) % blocks
        spread = np.std([score_on(block_of != block) for block in range(blocks)])
        margin = stdtrit(blocks - 1, 0.975) * spread * np.sqrt(blocks - 1)
    return Estimate(value, value - margin, value + margin, len(truth))


def _rates(truth: Truth, decided: np.ndarray) -> dict[str, Estimate]:
    cases = [(decided == 1, truth.y >= 0), (decided == 1, truth.y == 0), (decided == 0, truth.y == 1)]
    return {name: _rate(hits[among], truth.shares[among]) for name, (hits, among) in zip(RATES, cases, strict=True)}


def _rate(hits: np.ndarray, weights: np.ndarray) -> Estimate:
    """The share of hits, with Wilson's interval. Unequal weights count as fewer rows."""
    if not weights.sum() > 0:
        return Estimate()
    rate = np.average(hits, weights=weights)
    count = weights.sum() ** 2 / (weights @ weights)
    centre = rate + Z**2 / (2 * count)
    margin = Z * np.sqrt(rate * (1 - rate) / count + Z**2 / (4 * count**2))
    low, high = np.array([centre - margin, centre + margin]) / (1 + Z**2 / count)
    return Estimate(float(rate), float(np.clip(low, 0, rate)), float(np.clip(high, rate, 1)), len(hits))


def _largest_gap(column: str, measure: str, groups: list[tuple[str, Estimate]]) -> list[tuple[object, ...]]:
    """Newcombe's interval, widened because the gap is the largest of every pair's."""
    groups = [(label, one) for label, one in groups if one.rows >= FEWEST_ROWS and np.isfinite(one.low)]
    if len(groups) < 2:
        return []
    (lowest, bottom), *_, (highest, top) = sorted(groups, key=lambda group: group[1].value)
    gap = top.value - bottom.value
    widening = ndtri(1 - 0.05 / (len(groups) * (len(groups) - 1))) / Z
    low = gap - widening * np.hypot(top.value - top.low, bottom.high - bottom.value)
    high = gap + widening * np.hypot(top.high - top.value, bottom.value - bottom.low)
    high = min(high, 1.0) if measure in RATES else high
    return [(column, measure, gap, low, high, highest, lowest, bool(low > 0))]
