"""How many workers this machine, or its container, has room for."""

import os
from contextlib import suppress
from pathlib import Path

LIMIT_FILES = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
FIXED_BYTES = 700 * 2**20  # the command, the fork server and the tracker
WORKER_BYTES = 500 * 2**20


def usual_jobs() -> int:
    from joblib import cpu_count  # which knows of CPU quotas and affinity

    return max(min(cpu_count(), (granted_memory() - FIXED_BYTES) // WORKER_BYTES), 1)


def granted_memory() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in LIMIT_FILES:
        with suppress(OSError, ValueError):  # it is absent, or says "max"
            limits.append(int(path.read_text()))
    return min(limits)
