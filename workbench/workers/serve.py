"""A worker process: it reads jobs from a socket, and writes their results to it."""

import pickle
import socket
from typing import Any

import cloudpickle

from workbench.api.errors import describe


class Shared(int):
    """The number of a value that the worker already holds."""


def serve(line: socket.socket) -> None:
    shared: dict[int, Any] = {}
    with line.makefile("rwb") as stream:
        while True:  # until the line ends
            news, call = pickle.load(stream)
            pickle.dump(_run(news, call, shared), stream, pickle.HIGHEST_PROTOCOL)
            stream.flush()


def _run(news: dict[int, bytes], call: bytes, shared: dict[int, Any]) -> tuple[str | None, bytes | None]:
    """What went wrong, or else the pickled result."""
    try:
        shared.update({number: pickle.loads(value) for number, value in news.items()})
        job, arguments = pickle.loads(call)
        return None, cloudpickle.dumps(job(*(shared[a] if isinstance(a, Shared) else a for a in arguments)))
    except BaseException as error:  # a plugin's sys.exit() too
        return describe(error), None
