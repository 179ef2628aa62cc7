"""How many workers this machine, or its container, has room for."""

from contextlib import suppress
from pathlib import Path

import psutil

LIMIT_FILES = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
FIXED_BYTES = 700 * 2**20  # the command, the fork server and the tracker
WORKER_BYTES = 500 * 2**20


def usual_jobs() -> int:
    from joblib import cpu_count  # which knows of CPU quotas and affinity

    return max(min(cpu_count(), (granted_memory() - FIXED_BYTES) // WORKER_BYTES), 1)


def granted_memory() -> int:
    limits = [psutil.virtual_memory().total]
    for path in LIMIT_FILES:
        with suppress(OSError, ValueError):  # it is absent, or says "max"
            limits.append(int(path.read_text()))
    return min(limits)
