"""Consensus clustering: file -> points -> members -> consensus -> the run's folder."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from workbench.api.errors import SearchError, UserError
from workbench.api.records import CLUSTERING, Clusterer, ClusterTask
from workbench.clustering.consensus import find_consensus
from workbench.clustering.ensemble import Member, fit_members
from workbench.clustering.journal import Journal
from workbench.clustering.points import as_points
from workbench.clustering.table import Unlabelled, read_unlabelled
from workbench.data.dialect import Dialect, Source
from workbench.host.catalogue import Catalogue
from workbench.host.given import as_source
from workbench.store.files import write_json
from workbench.store.folder import SUMMARY, claim, refuse_used, stem_of
from workbench.tracking.tracker import Tracker
from workbench.workers.executor import Executor
from workbench.workflows.discovery import Discovery
from workbench.workflows.options import Options

LOGGED = ("drop", "types", "seed", "experiment")
USUAL_MEMBERS, MOST_MEMBERS, MOST_CLUSTERS = 24, 200, 500
LOW_STABILITY = 0.5


@dataclass(frozen=True, kw_only=True)
class Grouping:
    """The options that clustering does not share with a search, named as its flags are."""

    clusters: int | None = None
    members: int | None = None
    clusterers: Sequence[str] = ()
    id: str | None = None
    time_cap: float = 120.0

    def __post_init__(self) -> None:
        if self.clusters is not None and not 2 <= self.clusters <= MOST_CLUSTERS:
            raise UserError(f"--clusters takes a whole number from 2 to {MOST_CLUSTERS}, not {self.clusters}.")
        if self.members is not None and not 1 <= self.members <= MOST_MEMBERS:
            raise UserError(f"--members takes a whole number from 1 to {MOST_MEMBERS}, not {self.members}.")
        if not 0 < self.time_cap < 1e6:
            raise UserError(f"--time-cap takes a number of seconds above 0 and below a million, not {self.time_cap:g}.")


@dataclass(frozen=True)
class Clustering:
    labels: pd.DataFrame
    summary: dict[str, Any]
    members: list[Member]  # those that finished


def cluster(source: Source, options: Options, grouping: Grouping, executor: Executor, started: float) -> Clustering:
    out = Path(options.out) if options.out else None
    if out:
        refuse_used(out)
    with Tracker(is_on=options.tracking) as tracker, threadpool_limits(1):
        discovery = Discovery(executor, [as_source(plugin) for plugin in options.plugins])
        data = read_unlabelled(source, options.part(Dialect), options.drop, options.types, grouping.id)
        points, catalogue = as_points(data.table), discovery.strict_catalogue()
        clusterers, count = _lineup(catalogue, grouping)
        task = _task(data, points, grouping.clusters, options.seed)
        with claim(out, stem_of(source)) as folder:
            journal = Journal(folder, data, started)
            with tracker.following(folder, journal.events):
                journal.start(asdict(grouping) | {name: getattr(options, name) for name in LOGGED}, catalogue.faults())
                members = _finished(fit_members(executor, clusterers, task, points, count, grouping.time_cap), journal)
                consensus = find_consensus(np.stack([one.labels for one in members]), task.n_clusters, task.seed)
                if consensus.stability.mean() < LOW_STABILITY or not consensus.labels.any():
                    journal.warn("The members agree on little, so the rows may form no clear clusters.")
                labels, summary = journal.finish(points, members, consensus)
                summary |= {"mlflow": tracker.address(journal.warn), "seconds": time.monotonic() - started}
                write_json(folder / SUMMARY, summary)
    return Clustering(labels, summary, members)


def _lineup(catalogue: Catalogue, grouping: Grouping) -> tuple[list[Clusterer], int]:
    """The clusterers, and how many members they are to make in all."""
    clusterers = catalogue.choose("clusterer", grouping.clusterers, CLUSTERING)
    if grouping.members and grouping.members < len(clusterers):
        raise UserError(
            f"--members {grouping.members} cannot give each of {len(clusterers)} clusterers a turn. "
            "Raise it, or name fewer with --clusterers."
        )
    turns = -(-USUAL_MEMBERS // max(len(clusterers), 1))
    return clusterers, grouping.members or turns * len(clusterers)


def _task(data: Unlabelled, points: np.ndarray, clusters: int | None, seed: int) -> ClusterTask:
    if clusters and clusters > (distinct := len(np.unique(points, axis=0))):
        raise UserError(f"{data.name} has {distinct:,} different rows, which cannot make {clusters:,} clusters.")
    return ClusterTask(n_rows=len(points), n_columns=points.shape[1], n_clusters=clusters, seed=seed)


def _finished(members: Iterable[Member], journal: Journal) -> list[Member]:
    finished, causes = [], {}
    for member in members:
        if member.failure is None:
            finished.append(member)
        else:
            journal.failed(member)
            causes[member.clusterer] = f"{member.clusterer}: {member.failure}"
    if not finished:
        raise SearchError(" ".join(["No clusterer finished.", *causes.values()]))
    return finished
