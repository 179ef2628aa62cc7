"""The tracking process: it reads a run's folder from standard input, and writes each of its events to MLflow."""

import gc
import json
import logging
import os
import sys
import threading
import warnings
from pathlib import Path

from workbench.api.errors import describe
from workbench.store.events import follow
from workbench.tracking.environment import tracking_uri, without_password


def main() -> None:
    gc.set_threshold(100_000, 50, 100)  # collecting at the usual pace takes a quarter of MLflow's start-up
    from workbench.tracking.recorder import Recorder

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    logging.getLogger("alembic").disabled = True
    warnings.simplefilter("ignore")
    folder = Path(json.loads(sys.stdin.readline()))
    search = threading.Thread(target=sys.stdin.read, daemon=True)
    search.start()
    recorder = Recorder(folder, tracking_uri())
    try:
        for event in follow(folder, lambda: not search.is_alive()):
            recorder.record(event)
    finally:
        recorder.close()


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print(describe(error).replace(tracking_uri(), without_password(tracking_uri())), file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # unloading MLflow would take half a second of the budget
