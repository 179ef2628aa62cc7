"""Keeping a search's progress: members go to the pool, and news goes to the event log."""

from concurrent.futures import Future
from dataclasses import asdict
from pathlib import Path
from typing import Any

from workbench.fitting.member import Outcome
from workbench.grow.standing import Standing
from workbench.model.scoring import tuned_score
from workbench.store.events import EventLog
from workbench.store.folder import PoolStore
from workbench.workflows.setup import METRIC_SECONDS, Setup


class Journal:
    def __init__(self, folder: Path, setup: Setup, started: float) -> None:
        self.events = EventLog(folder, started)
        self.pool = PoolStore(folder)
        self.warnings = list(setup.dataset.warnings)
        self._setup = setup
        self._latest = Standing(setup.bench.problem)

    def open(self, **details: Any) -> None:
        """Save the problem, and announce it."""
        setup, problem = self._setup, self._setup.bench.problem
        lineup, target = setup.bench.lineup, setup.dataset.target
        details |= {
            "options": asdict(setup.options),
            "metric": problem.task.metric.name,
            "fingerprints": problem.fingerprints(),
            "plugins": {entry.source.origin: entry.source.version for entry in setup.catalogue.entries.values()},
        }
        self.pool.save_problem(setup.dataset, problem, details)
        self.events.emit(
            "started",
            **details,
            target=target.name,
            task=target.kind,
            classes=target.classes,
            reasons=setup.reasons,
            rows=problem.task.n_rows,
            columns={column.name: column.kind for column in setup.dataset.schema.columns},
            splits=len(problem.splits),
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

    def on_outcome(self, outcome: Outcome, parts: list[bytes]) -> None:
        details: dict[str, Any] = {"name": outcome.name, "learner": outcome.learner, "fit_seconds": outcome.seconds}
        if outcome.member:
            details = outcome.member.details()
            self.pool.commit(outcome.name, details, outcome.member.predictions, parts)
        elif outcome.proposal:
            details["settings"] = outcome.proposal.settings
        self.events.emit("member", **details, status=outcome.status, reason=outcome.reason)

    def on_standing(self, standing: Standing) -> None:
        for name in standing.evicted - self._latest.evicted:
            self.pool.evict(name)
        has_changed, self._latest = standing.weights.keys() != self._latest.weights.keys(), standing
        if not has_changed:
            return
        best, problem = standing.best_member(), standing.problem

        def announce(scoring: Future[float]) -> None:
            if not scoring.cancelled() and not scoring.exception():
                self.events.emit("standing", score=scoring.result(), best=best.name, best_score=best.score)

        # The metric is a plugin's code, so it runs in a worker, and the search does not wait for it.
        self._setup.bench.executor.submit(
            tuned_score, problem.task.metric, problem.scored_y, standing.ensemble(), timeout=METRIC_SECONDS
        ).add_done_callback(announce)
