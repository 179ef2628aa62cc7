"""Models by their MLflow address. MLflow runs in a process of its own, since importing it alters the importer."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.api.errors import UserError
from workbench.tracking.environment import PATIENT, database_of, mlflow_environment, tracking_uri, without_password


def is_address(text: object) -> bool:
    return str(text).startswith(("runs:/", "models:/"))


@contextmanager
def fetched(address: object) -> Iterator[Path]:
    """A temporary copy of the model's folder. A run's address may leave out its last part, /model."""
    wanted = str(address).rstrip("/")
    uri = tracking_uri()
    if wanted.startswith("runs:/") and wanted.count("/") == 1:
        wanted += "/model"
    database = database_of(uri)
    if database and not database.exists():
        raise UserError(
            f"Cannot fetch {address}: there is no {database}. "
            "Run this in the folder where you ran `workbench search`, or set MLFLOW_TRACKING_URI."
        )
    with tempfile.TemporaryDirectory(prefix="workbench-") as folder:
        command = [sys.executable, "-P", "-m", "workbench.tracking.download", wanted, folder]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=mlflow_environment(PATIENT))
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise UserError(f"Cannot fetch {address} from MLflow at {without_password(uri)}. {cause}")
        found = [*Path(folder).glob("data/*/manifest.json"), *Path(folder).glob("*/data/*/manifest.json")]
        if not found:
            raise UserError(f"{address} is not a workbench model. A search's address is runs:/RUN_ID/model.")
        yield found[0].parent
