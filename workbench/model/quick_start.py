"""LightGBM and XGBoost import scikit-learn if it is there, which doubles the time to predict a small file."""

import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from workbench.host.sources import DISTRIBUTION
from workbench.model.folder import in_folder, read_manifest

USERS = {"lightgbm": {"lightgbm", "dart", "tree_stack", "arithmetic"}, "xgboost": {"xgboost"}}  # bundled plugins


def import_boosters_alone(model: Path) -> None:
    """Their scikit-learn classes are then unusable, so this is for a process that will run only this model."""
    plugins = read_manifest(in_folder(model), model).get("plugins", [])
    if "sklearn" in sys.modules or any(one.get("origin") != DISTRIBUTION for one in plugins):
        return
    sys.modules["sklearn"] = None  # type: ignore[assignment]
    try:
        for library, users in USERS.items():
            with suppress(Exception):  # loading the model will say what is wrong
                if users & {one["name"] for one in plugins}:
                    import_module(library)
    finally:
        del sys.modules["sklearn"]
