"""A worker process: it reads jobs from one stream, and writes their results to another."""

import gc
import pickle
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import IO

import cloudpickle

from workbench.workers.executor import JobError
from workbench.workers.shared_memory import Shared

KEPT_VALUES = 4


def import_libraries(modules: Sequence[str]) -> None:
    gc.disable()  # collecting takes a quarter of the time of these imports
    for module in modules:
        with suppress(Exception):  # the job that needs it will say what is wrong
            import_module(module)
    gc.freeze()
    gc.enable()
    warnings.simplefilter("ignore")  # a search tries poor settings on purpose, and libraries warn of each


def serve(requests: IO[bytes], replies: IO[bytes], shared_memory: int) -> None:
    with suppress(OSError):  # when memory runs out, Linux should kill a worker and spare the search
        Path("/proc/self/oom_score_adj").write_text("1000")
    fetch = lru_cache(KEPT_VALUES)(lambda shared: shared.load(shared_memory))
    while True:  # until the requests end
        call, shared = pickle.load(requests)
        pickle.dump(_run(call, shared, fetch), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


def _run(call: bytes, shared: dict[int, Shared], fetch: Callable[[Shared], object]) -> bytes | JobError:
    """Return the pickled result, or what went wrong. `shared` are the arguments that the call leaves out, by index."""
    try:
        job, arguments = pickle.loads(call)
        given = [fetch(shared[index]) if index in shared else one for index, one in enumerate(arguments)]
        return cloudpickle.dumps(job(*given))
    except BaseException as error:  # a plugin's sys.exit() too
        return JobError.of(error)
