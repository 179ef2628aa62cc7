"""Fitting all the members of a consensus, in workers."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any

import numpy as np

from workbench.api.records import Clusterer, ClusterTask
from workbench.clustering.members import fit_clusterer
from workbench.fitting.bench import member_name
from workbench.fitting.proposal import derive_seed
from workbench.workers.executor import Executor, JobError, WorkerLost


@dataclass(frozen=True)
class Member:
    name: str
    clusterer: str
    labels: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    failure: str | None = None


def fit_members(
    executor: Executor, clusterers: Sequence[Clusterer], task: ClusterTask, points: np.ndarray, count: int, cap: float
) -> Iterator[Member]:
    """The clusterers take turns. One that hangs or crashes loses the rest of its own, since each would cost as much."""
    shared, turns = executor.share(points), list(islice(cycle(clusterers), count))
    jobs = [
        executor.submit(_timed, record, task, shared, derive_seed(task.seed, number), timeout=cap)
        for number, record in enumerate(turns)
    ]
    lost: set[str] = set()
    for number, (record, job) in enumerate(zip(turns, jobs, strict=True)):
        if record.name in lost:
            continue
        try:
            member = Member(member_name(record.name, number), record.name, *job.result())
        except JobError as error:
            member = Member(member_name(record.name, number), record.name, failure=str(error))
            if isinstance(error, WorkerLost):
                lost.add(record.name)
                for later in reversed(jobs[number + len(clusterers) :: len(clusterers)]):
                    executor.cancel(later)
        yield member


def _timed(record: Clusterer, task: ClusterTask, X: np.ndarray, seed: int) -> tuple[np.ndarray, dict[str, Any], float]:
    started = time.monotonic()
    settings, labels = fit_clusterer(record, task, X, seed)
    return labels, settings, time.monotonic() - started
