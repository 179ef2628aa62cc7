"""Reaching the tracking store and an experiment in it, either of which another search may be making just then."""

import re
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException

from workbench.api.errors import UserError
from workbench.store.files import committing
from workbench.tracking.environment import database_of

KIND = {"mlflow.experimentKind": "custom_model_development"}


def connect(uri: str) -> mlflow.MlflowClient:
    if (database := database_of(uri)) and not database.exists():
        _create(database)
    mlflow.set_tracking_uri(uri)  # MLflow resolves a server's artifact addresses with this
    return mlflow.MlflowClient(uri)


def find_experiment(client: mlflow.MlflowClient, name: str) -> str:
    if not (experiment := client.get_experiment_by_name(name)):
        # By default, artifacts would go under the working folder, wherever the database is.
        database = database_of(client.tracking_uri)
        location = (database.parent / "mlruns" / as_key(name)).as_uri() if database else None
        try:
            return client.create_experiment(name, location, KIND)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return find_experiment(client, name)
    if experiment.lifecycle_stage == "deleted":
        raise UserError(f"The experiment {name!r} is deleted. Restore it with `mlflow experiments restore`.")
    return experiment.experiment_id


def as_key(name: str) -> str:
    """One key that MLflow refuses would lose its whole batch."""
    return re.sub(r"[^\w -]", "_", name)[:250].strip() or "_"


def _create(database: Path) -> None:
    """It takes seconds, and a database that was left half made would never open."""
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock"):
        if not database.exists():
            with committing(database) as draft:
                mlflow.MlflowClient(f"sqlite:///{draft}")
