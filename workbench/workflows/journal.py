"""Keeping a search's progress: members go to the pool, and news goes to the event log."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from workbench.api.errors import describe
from workbench.data.problem import fingerprint, splits_fingerprint
from workbench.fitting.member import Outcome
from workbench.grow.standing import Standing
from workbench.model.scoring import tuned_score
from workbench.store.events import EventLog
from workbench.store.pool import PREDICTIONS, Pool
from workbench.workflows.setup import METRIC_SECONDS, Setup
from workbench.workflows.validation import in_words


def fingerprints(setup: Setup) -> dict[str, str]:
    dataset = setup.dataset
    steering = dataset.asides.filter(["group", "time", "weight"])
    found = {"data": fingerprint(dataset.table, setup.bench.problem.y)}
    found |= {"asides": fingerprint(steering, dataset.y)} if steering.shape[1] else {}
    return found | {"splits": splits_fingerprint(setup.bench.problem.splits)}


class Journal:
    def __init__(self, folder: Path, setup: Setup, started: float) -> None:
        self.events = EventLog(folder, started)
        self.pool = Pool(folder)
        self.warnings = list(setup.dataset.warnings)
        self._setup = setup
        self._latest = Standing(setup.bench.problem)
        self._scoring: Future[float] | None = None

    def open(self, *, has_rows: bool = False, **details: Any) -> None:
        """Save the problem, and announce it."""
        setup, problem = self._setup, self._setup.bench.problem
        lineup, target = setup.bench.lineup, setup.dataset.target
        details |= {
            "options": setup.options.stored(),
            "metric": problem.task.metric.name,
            "fingerprints": fingerprints(setup),
            "plugins": {entry.source.origin: entry.source.version for entry in setup.catalogue.entries.values()},
        }
        if not has_rows:
            self.pool.save_rows(setup.dataset, problem.splits)
        self.pool.save_details(setup.dataset, setup.plugins, details)
        self.events.emit(
            "started",
            **details,
            target=target.name,
            task=target.kind,
            classes=target.classes,
            greater_is_better=problem.task.metric.greater_is_better,
            log_target=problem.task.metric.log_target,
            reasons=setup.reasons,
            rows=problem.task.n_rows,
            columns={column.name: column.kind for column in setup.dataset.schema.columns},
            splits=len(problem.splits),
            validation=in_words(problem, setup.options),
            jobs=setup.bench.executor.slots,
            learners=[learner.name for learner in lineup.learners if not learner.late],
            baseline_score=setup.baseline,
        )
        for message in self.warnings:
            self.events.emit("warning", message=message)
        for plugin, reason in setup.failures.items():
            self.events.emit("warning", message=f"The plugin {plugin!r} is set aside. {reason}")

    def phase(self, name: str) -> None:
        self.events.emit("phase", phase=name)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self.events.emit("warning", message=message)

    @contextmanager
    def sparing(self, consequence: str) -> Iterator[None]:
        """For a step whose failure must not cost the user the model."""
        try:
            yield
        except Exception as error:
            self.warn(f"{consequence} {describe(error)}")

    def on_outcome(self, outcome: Outcome, parts: Sequence[bytes], arrays: Mapping[str, np.ndarray] = {}) -> None:
        if outcome.member:
            details = outcome.member.details() | {"space": outcome.proposal.saved_space() if outcome.proposal else {}}
            self.pool.commit(details, {PREDICTIONS: outcome.member.predictions, **arrays}, parts)
        self.announce(outcome)

    def announce(self, outcome: Outcome) -> None:
        details: dict[str, Any] = {"name": outcome.name, "learner": outcome.learner, "fit_seconds": outcome.seconds}
        if outcome.member:
            details = outcome.member.details()
        elif outcome.proposal:
            details["settings"] = outcome.proposal.settings
        self.events.emit("member", **details, status=outcome.status, reason=outcome.reason)

    def go_on_from(self, standing: Standing) -> None:
        """What is unused in it now must not be taken for newly evicted."""
        self._latest = standing

    def on_standing(self, standing: Standing) -> None:
        for name in standing.evicted - self._latest.evicted:
            self.pool.evict(name)
        has_changed, self._latest = standing.weights.keys() != self._latest.weights.keys(), standing
        if not has_changed or (self._scoring and not self._scoring.done()):
            return
        best = standing.best_member()

        def announce(scoring: Future[float]) -> None:
            if not scoring.cancelled() and not scoring.exception():
                self.events.emit("standing", score=scoring.result(), best=best.name, best_score=best.score)

        # The metric is a plugin's code, so it runs in a worker, and the search does not wait for it.
        submit = self._setup.bench.executor.submit
        self._scoring = submit(tuned_score, standing.problem.truth, standing.ensemble, timeout=METRIC_SECONDS)
        self._scoring.add_done_callback(announce)
