"""A run while it is being made: members go to its pool, and news goes to its event log."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from workbench.api.errors import describe
from workbench.data.posing.problem import fingerprint, splits_fingerprint
from workbench.fitting.member import Outcome
from workbench.grow.budget import Budget
from workbench.steps.problem import Setup
from workbench.steps.session import Session
from workbench.steps.validation import in_words
from workbench.store.events import read_events
from workbench.store.pool import PREDICTIONS, Pool


class ActiveRun:
    def __init__(self, session: Session, setup: Setup, stem: str, budget: Budget | None = None) -> None:
        """Only a run with a budget can be asked to finish early."""
        self.setup, self.options, self.context = setup, setup.options, setup.context
        self.budget = budget or Budget(session.runtime.started)
        self.folder, self.events = session.open(stem, budget.stop_requested if budget else None)
        self.pool, self.warnings, self._tracker = Pool(self.folder), list(setup.dataset.warnings), session.tracker
        self._new_members = 0

    def start(self, command: str, data: str, **details: Any) -> None:
        """Save the problem, and announce it."""
        setup, context, target = self.setup, self.context, self.setup.dataset.target
        problem, metric = context.problem, context.problem.task.metric
        details = {
            "command": command,
            "data": data,
            **details,
            "options": self.options.stored(),
            "metric": metric.name,
            "fingerprints": fingerprints(setup),
            "plugins": {entry.source.origin: entry.source.version for entry in context.catalogue.entries.values()},
        }
        self.pool.save_problem(setup.dataset, problem.splits, setup.plugins, details)
        self.events.emit(
            "started",
            **details,
            target=target.name,
            task=target.kind,
            classes=target.classes,
            quantiles=target.quantiles,
            greater_is_better=metric.greater_is_better,
            log_target=metric.log_target,
            reasons=setup.reasons,
            rows=problem.task.n_rows,
            columns={column.name: column.kind for column in setup.dataset.schema.columns},
            splits=len(problem.splits),
            validation=in_words(problem, setup.dataset, self.options),
            jobs=context.executor.slots,
            learners=[learner.name for learner in context.selected.learners if not learner.late],
            baseline_score=setup.baseline,
        )
        set_aside = [f"The plugin {plugin!r} is set aside. {reason}" for plugin, reason in setup.failures.items()]
        for message in [*self.warnings, *set_aside]:
            self.events.emit("warning", message=message)
        if problem.floor == 0:
            self.warn(f"Zero is plainly a floor for {target.name!r}, so no prediction or interval goes below zero.")
        for message in setup.final_tasks.warnings:
            self.warn(message)

    def phase(self, name: str) -> None:
        self.events.emit("phase", phase=name)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self.events.emit("warning", message=message)

    @contextmanager
    def warn_on_failure(self, consequence: str) -> Iterator[None]:
        """For a step whose failure must not cost the user the model."""
        try:
            yield
        except Exception as error:
            self.warn(f"{consequence} {describe(error)}")

    def record(self, outcome: Outcome, fold_models: Sequence[bytes], arrays: Mapping[str, np.ndarray] = {}) -> None:
        if outcome.member:
            details = outcome.member.details() | {"space": outcome.proposal.saved_space() if outcome.proposal else {}}
            self.pool.commit(details, {PREDICTIONS: outcome.member.predictions, **arrays}, fold_models)
        self.announce(outcome)

    def announce(self, outcome: Outcome) -> None:
        details: dict[str, Any] = {"name": outcome.name, "learner": outcome.learner, "fit_seconds": outcome.seconds}
        if outcome.member:
            details = outcome.member.details()
        elif outcome.proposal:
            details["settings"] = outcome.proposal.settings
        self.events.emit("member", **details, status=outcome.status, reason=outcome.reason)
        self._new_members += 1

    def announced(self, kind: str) -> set[str]:
        """The names of the members or the compositions so far, which a resumed search must not use again."""
        return {event["name"] for event in read_events(self.folder) if event["event"] == kind}

    def mlflow_backlog_seconds(self) -> float:
        return self._tracker.backlog_seconds(self._new_members)

    def mlflow_address(self) -> dict[str, Any]:
        return self._tracker.address(self.warn)


def fingerprints(setup: Setup) -> dict[str, str]:
    dataset, problem = setup.dataset, setup.context.problem
    steering = dataset.row_metadata.filter(["group", "time", "weight"])
    found = {"data": fingerprint(dataset.table, problem.y)}
    found |= {"asides": fingerprint(steering, dataset.y)} if steering.shape[1] else {}
    return found | {"splits": splits_fingerprint(problem.splits)}
