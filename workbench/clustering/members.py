"""The members of a consensus. Each is a clusterer, with settings drawn at random, on a sample of the rows."""

import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import Any

import numpy as np
import optuna
from sklearn.metrics import pairwise_distances_argmin

from workbench.api.errors import UserError
from workbench.api.records import Clusterer, ClusterTask
from workbench.fitting.context import member_name
from workbench.fitting.learner import seeded
from workbench.fitting.proposal import derive_seed, propose
from workbench.workers.executor import Executor, JobError, WorkerLost

SAMPLE_SHARE = 0.8
SAMPLE_ROWS = (30, 2000)  # the fewest and the most
NOISE = -1


@dataclass(frozen=True)
class ClusterMember:
    name: str
    clusterer: str
    labels: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    failure: str | None = None
    traceback: str = ""  # of the failure


def fit_members(
    executor: Executor, clusterers: Sequence[Clusterer], task: ClusterTask, points: np.ndarray, count: int, cap: float
) -> Iterator[ClusterMember]:
    """Fit `count` members, with the clusterers taking turns. One that hangs or crashes loses the rest of its turns."""
    shared = executor.share(points)
    turns = list(islice(cycle(clusterers), count))
    jobs = [
        executor.submit(fit_clusterer, record, task, shared, derive_seed(task.seed, number), timeout=cap)
        for number, record in enumerate(turns)
    ]
    lost: set[str] = set()
    for number, (record, job) in enumerate(zip(turns, jobs, strict=True)):
        if record.name in lost:
            continue
        name = member_name(record.name, number)
        try:
            member = ClusterMember(name, record.name, *job.result())
        except JobError as error:
            member = ClusterMember(name, record.name, failure=str(error), traceback=error.traceback)
            if isinstance(error, WorkerLost):
                lost.add(record.name)
                for later in reversed(jobs[number + len(clusterers) :: len(clusterers)]):
                    executor.cancel(later)
        yield member


def fit_clusterer(
    record: Clusterer, task: ClusterTask, X: np.ndarray, seed: int
) -> tuple[np.ndarray, dict[str, Any], float]:
    """Return each row's cluster, the settings and the seconds. Unsampled rows and noise join the nearest row placed."""
    started = time.monotonic()
    size = int(np.clip(SAMPLE_SHARE * len(X), *SAMPLE_ROWS))
    sample = np.sort(np.random.default_rng(seed).permutation(len(X))[:size])
    task = replace(task, n_rows=len(sample), seed=seed)
    settings = propose(lambda trial: record.build(trial, task), [], {}, seed).settings
    built = record.build(optuna.trial.FixedTrial(settings), task)
    if isinstance(built, type) or not hasattr(built, "fit_predict"):
        raise UserError(f"Its build function must return an object with a fit_predict method, not {built!r}.")
    with warnings.catch_warnings(action="ignore"):  # such as of convergence: one member need not be good
        found = _checked(seeded(built, seed).fit_predict(X[sample]), len(sample))
    labels = np.zeros(len(X), np.int32)
    placed = sample[found != NOISE]
    if len(placed):
        labels[placed] = np.unique(found[found != NOISE], return_inverse=True)[1]
        rest = np.setdiff1d(np.arange(len(X)), placed)
        if len(rest):
            labels[rest] = labels[placed[pairwise_distances_argmin(X[rest], X[placed])]]
    return labels, settings, time.monotonic() - started


def _checked(found: object, rows: int) -> np.ndarray:
    labels = np.asarray(found)
    if labels.shape != (rows,):
        raise UserError(f"Its labels have the shape {labels.shape}, not {(rows,)}. Return one for each row.")
    if labels.dtype.kind not in "biuf" or not (np.isfinite(labels) & (labels == labels // 1)).all():
        raise UserError("Its labels are not all whole numbers. Number the clusters, with -1 for noise.")
    return labels
