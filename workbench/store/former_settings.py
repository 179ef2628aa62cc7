"""Stored settings that a bundled learner now takes under another name."""

from collections.abc import Mapping
from typing import Any

BOOSTERS = ("lightgbm", "lightgbm_default", "dart", "xgboost")


def with_current_settings(saved: Mapping[str, Any]) -> dict[str, Any]:
    """A stored member, or a run's stored options, with settings that today's learners take."""
    if "learner" in saved:
        return {**saved, "settings": _current(saved["learner"], saved["settings"])}
    options = dict(saved)
    if options.get("settings"):
        options["settings"] = {name: _current(name, own) for name, own in options["settings"].items()}
    if options.get("members"):
        options["members"] = [_current(pinned["learner"], pinned) for pinned in options["members"]]
    return options


def _current(learner: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The boosters' setting `monotone` is the library's own parameter, so a member that is refitted keeps to it."""
    current = dict(settings)
    directions = current.pop("monotone", None) if learner in BOOSTERS else None
    if directions:
        current["parameters"] = {**(current.get("parameters") or {}), "monotone_constraints": directions}
    return current
