"""One fork server for many executors. Importing the libraries takes longer than most commands in these tests do."""

import copy
import os
import sys

from workbench.workers.fork_server import ForkServer


class SharedForkServers:
    """A stand-in for the class ForkServer. Each executor still has new workers, and its own shared memory."""

    def __init__(self):
        self._servers = {}

    def __call__(self, preload, shared_memory):
        # A test that changes what a server inherits gets a new one. The working folder is not followed.
        variables = {item for item in os.environ.items() if not item[0].startswith(("PYTEST_", "MLFLOW_"))}
        key = (tuple(preload), tuple(sys.path), frozenset(variables))
        if key not in self._servers or self._servers[key]._process.poll() is not None:
            self._servers[key] = ForkServer(preload, shared_memory)
        borrowed = copy.copy(self._servers[key])
        borrowed._shared_memory = shared_memory
        borrowed.stop = borrowed.close = lambda: None
        return borrowed

    def close(self):
        for server in self._servers.values():
            server.close()
