"""Where MLflow keeps its runs, and the settings that keep it quiet, private and quick to give up."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

RETRIES = "MLFLOW_HTTP_REQUEST_MAX_RETRIES"
DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # or it fetches a price list for language models
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_UV_AUTO_DETECT": "false",  # or it copies the working folder's project files into the model
    RETRIES: "4",  # with the next, 14 s in all. By default, a server that is down costs four minutes
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "5",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # which takes a dozen processes and 2 GB
}
PATIENT = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "120"}  # where talking to MLflow is the whole job
UI_PORT = 5000
TRAINING_VIEW = "workflowType=machine_learning"  # without it, a link opens the view for language models


def mlflow_environment(changes: dict[str, str] | None = None) -> dict[str, str]:
    """Return the variables for a process that will import MLflow. Whatever the user has set stands."""
    return DEFAULTS | (changes or {}) | dict(os.environ)


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or uri_of(Path("mlflow.db").absolute())


def uri_of(database: Path) -> str:
    return f"sqlite:///{database}".replace("%", "%25").replace("?", "%3F")


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def is_local(uri: str) -> bool:
    """Whether the store is a file or a folder on this machine. A scheme of one letter is a drive."""
    scheme = urlsplit(uri).scheme
    return not uri.startswith("databricks") and (len(scheme) <= 1 or scheme in ("file", "sqlite"))


def database_of(uri: str) -> Path | None:
    path = unquote(uri.removeprefix("sqlite:///").partition("?")[0])
    return Path(path.removeprefix("file:")).absolute() if uri.startswith("sqlite:///") else None


def without_password(uri: str) -> str:
    """The address as it may be shown and saved."""
    scheme, found, rest = uri.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}{found}{host.rpartition('@')[2]}{slash}{path}"


def run_url(uri: str, experiment_id: str, run_id: str) -> str:
    site = without_password(uri).rstrip("/") if is_server(uri) else f"http://127.0.0.1:{UI_PORT}"
    return f"{site}/#/experiments/{experiment_id}/runs/{run_id}?{TRAINING_VIEW}"
