"""Large values in one file, which workers map into memory, so that they all share one copy."""

import mmap
import os
import pickle
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle

ALIGNMENT = 64


@dataclass(frozen=True)
class Shared:
    """A stand-in for a value: where its pickle and its arrays lie."""

    spans: tuple[tuple[int, int], ...]

    def load(self, file: int) -> Any:
        # A private mapping: a job may write to an array, and only then does it get a copy of that page.
        whole = memoryview(mmap.mmap(file, max(end for _, end in self.spans), access=mmap.ACCESS_COPY))
        data, *buffers = (whole[start:end] for start, end in self.spans)
        return pickle.loads(data, buffers=buffers)


def pack(value: Any) -> list[Any]:
    """A value's pickle, followed by the memory of its arrays, which is not copied."""
    buffers: list[pickle.PickleBuffer] = []
    return [cloudpickle.dumps(value, 5, buffers.append), *(buffer.raw() for buffer in buffers)]


class SharedMemory:
    """It is in the temporary folder, since containers often keep /dev/shm tiny."""

    def __init__(self, is_named: bool = False) -> None:
        """Forked workers inherit the file. Others need its name, and it is then for their guard to remove."""
        create: Any = partial(tempfile.NamedTemporaryFile, delete=False) if is_named else tempfile.TemporaryFile
        self.file = create(prefix="workbench-")
        self._lock = threading.Lock()

    def put(self, packed: Sequence[Any]) -> Shared:
        spans = []
        with self._lock:
            for buffer in packed:
                self.file.write(bytes(-self.file.seek(0, os.SEEK_END) % ALIGNMENT))
                spans.append((self.file.tell(), self.file.tell() + self.file.write(buffer)))
            self.file.flush()
        return Shared(tuple(spans))
