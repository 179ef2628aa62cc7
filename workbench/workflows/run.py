"""A finished run, read from its folder."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.api.errors import UserError, describe
from workbench.data.reading import Source
from workbench.model.folder import MANIFEST, load_model
from workbench.model.model import Model
from workbench.store.files import read_json
from workbench.store.folder import MODEL, POOL, SUMMARY, leaderboard

LEADERBOARD = ["name", "learner", "validation_score", "loss", "weight", "fit_seconds", "view", "settings", "columns"]


class Run:
    """A read-only view of a run's folder, or of just its model's. Get one from `search` or `load`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self._model_folder = model_folder(Path(folder)).absolute()

    def __repr__(self) -> str:
        return f"workbench.Run({str(self.folder)!r})"

    def predict(self, data: Source, *, threshold: float | None = None) -> pd.Series:
        """One label or value a row, named after the target."""
        return self._model.predict(data, threshold=threshold).iloc[:, 0]

    def predict_proba(self, data: Source) -> pd.DataFrame:
        """One column a class, in sorted order, under the class's label."""
        return self._model.predict(data, proba=True).iloc[:, 1:].set_axis(self._model.target.labels, axis="columns")

    @property
    def summary(self) -> dict[str, Any]:
        try:
            return read_json(self.folder / SUMMARY)
        except FileNotFoundError:
            raise UserError(f"{self.folder} has a model but no {SUMMARY}. Open the run's own folder.") from None
        except ValueError as error:
            raise UserError(f"{self.folder / SUMMARY} is damaged. {describe(error)}") from None

    @property
    def leaderboard(self) -> pd.DataFrame:
        """Every member that finished, the best first."""
        self.summary  # noqa: B018  (for its error, if this is only a model)
        return pd.DataFrame(leaderboard(self.folder), columns=LEADERBOARD)

    @cached_property
    def _model(self) -> Model:
        return load_model(self._model_folder)


def load(folder: str | os.PathLike[str]) -> Run:
    """Open a run, or its model folder. Predicting runs code stored in it, so open only those that you trust."""
    return Run(folder)


def model_folder(folder: Path) -> Path:
    for candidate in (folder / MODEL, folder):
        if (candidate / MANIFEST).is_file():
            return candidate
    if (folder / SUMMARY).is_file() and "contenders" in read_json(folder / SUMMARY):
        raise UserError(f"{folder} holds a comparison, which makes no model. Run `workbench search` for one.")
    if (folder / POOL).is_dir():
        raise UserError(f"The search in {folder} has not saved a model: it is still running, or it was stopped.")
    if not folder.exists():
        raise UserError(f"There is no folder {folder}. Give the run folder that `workbench search` printed.")
    raise UserError(f"{folder} is neither a run nor a model. Give the run folder that `workbench search` printed.")
