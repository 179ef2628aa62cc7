"""The model as an MLflow pyfunc. Logged models name this module, so it must never move."""

from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd

from workbench.model.folder import load_model, read_manifest
from workbench.model.model import Model


class Predictor:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The columns that `workbench predict` writes."""
        return self._model.predict(pd.DataFrame(model_input))


def log_model(run_id: str, folder: Path) -> None:
    """It has no signature, because a typed one would refuse blanks and other ordinary cells."""
    requirements = [f"{name}=={version}" for name, version in read_manifest(folder)["libraries"].items()]
    mlflow.start_run(run_id)
    try:
        mlflow.pyfunc.log_model(
            name="model", loader_module=__name__, data_path=str(folder), pip_requirements=requirements
        )
    finally:
        mlflow.end_run("RUNNING")


def _load_pyfunc(path: str) -> Predictor:
    return Predictor(load_model(Path(path)))
