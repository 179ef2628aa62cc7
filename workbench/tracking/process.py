"""What the processes that talk to MLflow have in common."""

import gc
import logging
import os
import re
import sqlite3
import sys
import warnings
from collections.abc import Callable
from typing import NoReturn

from workbench.api.errors import describe


def run_quietly(main: Callable[[], None]) -> NoReturn:
    """If `main` fails, the last line on standard error says why."""
    gc.set_threshold(100_000, 50, 100)  # collecting at the usual pace takes a quarter of MLflow's start-up
    logging.disable()
    warnings.simplefilter("ignore")
    try:
        main()
    except Exception as error:
        print(re.sub(r"(?<=://)[^/\s]*@", "", plain_cause(error)), file=sys.stderr, flush=True)  # without passwords
        os._exit(1)
    os._exit(0)  # unloading MLflow would take half a second


def plain_cause(error: BaseException) -> str:
    """A network's or a database's fault comes wrapped in three libraries' messages. The innermost is the plain one."""
    inner: BaseException | None = error
    while inner and not isinstance(inner, ConnectionError | TimeoutError | sqlite3.Error):
        inner = inner.__cause__ or inner.__context__
    return re.split(r"\s*(?:\[SQL:|\(Background on this error)", describe(inner or error))[0].removesuffix(".") + "."
