"""Figures and sentences that the report and the terminal share."""

import math
from collections.abc import Mapping
from typing import Any

CHOICES = {
    "blend": "a blend of the best compositions",
    "composition": "one composition, which clearly beat the other choices",
    "member": "the best single member, which no composition beat",
}


def figure(value: float | None, digits: int = 4) -> str:
    """A number to a few significant digits, with no exponent at everyday sizes."""
    if value is None or not math.isfinite(value):
        return "n/a"
    if value and not 1e-5 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    size = math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(digits - 1 - size, 0)}f}"


def expectation(summary: Mapping[str, Any]) -> str:
    margin = f" ± {figure(2 * summary['standard_error'], 2)}" if summary["standard_error"] else ""
    return f"{figure(summary['expected_score'])}{margin}"


def gain(summary: Mapping[str, Any]) -> str:
    """The ensemble against the best member, both as validated."""
    best, ours = summary["best_member"], summary["validation_score"]
    rival = f"the best single member ({best['name']}, {figure(best['validation_score'])})"
    if ours is None or best["validation_score"] is None:
        return f"Not comparable with {rival}."
    lead = (ours - best["validation_score"]) * (1 if summary["greater_is_better"] else -1)
    standing = "level with" if abs(lead) < 1e-9 else f"{figure(abs(lead), 2)} {'better' if lead > 0 else 'worse'} than"
    return f"{figure(ours)} in validation, {standing} {rival}."


def model_kind(summary: Mapping[str, Any]) -> str:
    combiners = ", ".join(summary["combiners"])
    if summary["choice"] == "composition" and len(summary["compositions"]) == 1:
        return f"one composition ({combiners})"
    return CHOICES[summary["choice"]] + (f" ({combiners})" if combiners else "")
