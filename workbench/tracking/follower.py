"""The tracking process: it reads a run's folder from standard input, and writes each of its events to MLflow.

It prints one byte for each new member that it has logged, so that the search can tell how far behind it is.
"""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from workbench.store.events import follow
from workbench.tracking.environment import tracking_uri
from workbench.tracking.process import run_quietly
from workbench.workers.processes import private_stdin

LOCK = ".mlflow.lock"


def main() -> None:
    began = time.time()
    listener = ThreadPoolExecutor(1)
    requests = private_stdin()
    turn = listener.submit(_take_turn, requests)
    end = listener.submit(requests.read)
    from workbench.tracking.recorder import Recorder

    folder, may_send_rows, lock = turn.result()
    recorder = Recorder(folder, tracking_uri(), may_send_rows=may_send_rows)
    for event in follow(folder, end.done):
        recorder.record(event)
        if event["event"] == "member" and event["time"] > began:
            print(end=".", flush=True)
    recorder.close()
    lock.release()


def _take_turn(requests: BinaryIO) -> tuple[Path, bool, FileLock]:
    """The follower of a search that was killed may still be catching up, and it goes first."""
    request = json.loads(requests.readline())
    folder = Path(request["folder"])
    lock = FileLock(folder / LOCK, thread_local=False)
    lock.acquire()
    return folder, request["may_send_rows"], lock


if __name__ == "__main__":
    run_quietly(main)
