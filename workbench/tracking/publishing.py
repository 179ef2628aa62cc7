"""Logging a run's model, so that `runs:/<run>/model` is always the newest."""

import hashlib
import shutil
import tempfile
from pathlib import Path

from mlflow import MlflowClient, pyfunc
from mlflow.entities import LoggedModel, LoggedModelOutput, LoggedModelStatus
from mlflow.models import Model, ModelSignature
from mlflow.types import ParamSchema, ParamSpec

from workbench.tracking import loader
from workbench.tracking.requirements import Needs

LOADER = "workbench_loader"
DIGEST = "workbench.digest"
# Inputs have no signature, because a typed one would refuse blanks and other ordinary cells.
PARAMS = [
    ("proba", "boolean", False),
    ("threshold", "double", None),
    ("interval", "double", None),
    ("reasons", "long", None),
]


def newest_model(client: MlflowClient, experiment: str, run: str) -> LoggedModel | None:
    return next((one for one in _models_of(client, experiment, run) if one.status == LoggedModelStatus.READY), None)


def publish(client: MlflowClient, experiment: str, run: str, folder: Path, facts: dict[str, str]) -> None:
    """Log the model, unless it is there already. Earlier models stay, since the registry may point to them."""
    manifest = folder / "manifest.json"
    digest = hashlib.sha256(manifest.read_bytes()).hexdigest()[:16]
    for model in _models_of(client, experiment, run):
        if model.status != LoggedModelStatus.READY:  # its upload was cut short
            client.delete_logged_model(model.model_id)
    if (newest := newest_model(client, experiment, run)) and newest.tags.get(DIGEST) == digest:
        return
    # MLflow finds runs:/RUN_ID/model by this name, so it is the params that tell models apart.
    model = client.create_logged_model(experiment, "model", run, {DIGEST: digest}, facts)
    with tempfile.TemporaryDirectory() as packed, tempfile.TemporaryDirectory() as code:
        (needs := Needs.of(folder)).pack(carried := Path(code, loader.CARRIED))
        pyfunc.save_model(
            packed,
            loader_module=LOADER,
            data_path=str(folder),
            code_paths=[shutil.copy(loader.__file__, f"{code}/{LOADER}.py"), str(carried)],
            mlflow_model=Model(model.artifact_location, run, model_uuid=model.model_id, model_id=model.model_id),
            signature=ModelSignature(params=ParamSchema([ParamSpec(*one) for one in PARAMS])),
            pip_requirements=needs.requirements,
        )
        client.log_model_artifacts(model.model_id, packed)
    client.log_outputs(run, [LoggedModelOutput(model.model_id, step=0)])
    client.finalize_logged_model(model.model_id, "READY")


def _models_of(client: MlflowClient, experiment: str, run: str) -> list[LoggedModel]:
    """The newest first."""
    return client.search_logged_models([experiment], f"source_run_id = '{run}'")
