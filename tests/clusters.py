"""A real Dask scheduler and workers, as processes on loopback, in a folder that holds nothing of the client's."""

import os
import subprocess
import sys
from contextlib import ExitStack

from distributed import Client

from servers import free_port, wait_until


class Cluster(ExitStack):
    def __init__(self, folder, **environment):
        super().__init__()
        folder.mkdir(exist_ok=True)
        self.environment = os.environ | {"TMPDIR": str(folder)} | environment
        self.folder, self.port = folder, free_port()
        self.address = f"tcp://127.0.0.1:{self.port}"

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.push(self)
            self.scheduler = self._start("scheduler", "--port", self.port)
            self.client = self.enter_context(Client(self.address, timeout=240, set_as_default=False))
            on_failure.pop_all()
        return self

    def add_worker(self, threads=1, **environment):
        """Its process, with its `address`, once it has joined."""
        port = free_port()
        worker = self._start(
            "worker", self.address, "--no-nanny", "--nthreads", threads, "--worker-port", port, **environment
        )
        worker.address = f"tcp://127.0.0.1:{port}"
        wait_until(lambda: worker.address in self.client.nthreads())
        return worker

    def _start(self, *arguments, **environment):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (self.folder / "dask.log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *map(str, arguments), *local],
                cwd=self.folder,
                env=self.environment | environment,
                stdout=log,
                stderr=log,
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process
