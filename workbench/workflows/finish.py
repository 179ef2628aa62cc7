"""From an ensemble to a finished run: the model first, and then all that describes it."""

import math
import shlex
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.api.errors import listed
from workbench.compose.expectation import Expectation, expected_score
from workbench.fitting.member import Member
from workbench.fitting.training import refit_member, refit_seconds
from workbench.grow.budget import Budget, share_refits
from workbench.insight.findings import Findings
from workbench.model.folder import save_model
from workbench.model.model import Model
from workbench.model.spread import Spread, fit_spread
from workbench.report.page import write_report
from workbench.store.files import committing, write_json
from workbench.store.folder import COMPOSITIONS, MODEL, SUMMARY
from workbench.workflows.choosing import SHORTEST_CAP, Choice
from workbench.workflows.ensemble import Ensemble
from workbench.workflows.errands import Errands
from workbench.workflows.explain import explain, summary_of
from workbench.workflows.journal import Journal
from workbench.workflows.session import Session
from workbench.workflows.setup import Setup
from workbench.workflows.summary import summarise

MOST_RIVALS = 100  # members, for the expected score to choose among again


@dataclass(frozen=True)
class Finisher:
    session: Session
    setup: Setup
    budget: Budget
    journal: Journal
    has_report: bool = True

    def finish(self, choice: Choice, errands: Errands, **extras: Any) -> None:
        """`extras` go into the summary."""
        journal, folder, study, ensemble = self.journal, self.journal.pool.run, choice.study, choice.ensemble
        write_json(folder / COMPOSITIONS, [study.details(one) for one in study.compositions])
        for composition in study.winners():
            journal.events.emit("composition", **study.details(composition))
        expecting = self._expect(choice)
        spread, coverage = self._spread(ensemble)
        model = self._assemble(ensemble, spread)
        with committing(folder / MODEL) as draft:
            save_model(model, draft)
        journal.events.emit("model", weights=ensemble.weights, blend=ensemble.blend.weights)

        journal.phase("explaining")
        found = summary_of(Findings())
        with journal.sparing("The model could not be explained. `workbench report` tries again."):
            found |= explain(self.setup, journal.pool, ensemble, self.budget.for_explaining())
        expectation = Expectation(ensemble.blend.score, math.nan)
        with journal.sparing("The expected score is only the validation score, which flatters."):
            expectation = expecting.result()
        if not expectation.has_learnt:
            journal.warn("Nothing was learnt: the model does no better than a constant guess.")
        found |= errands.run(model, journal) | {"interval_coverage": coverage}
        found |= {"mlflow": self.session.tracker.address(journal.warn)} | extras
        summary = summarise(self.setup, choice, expectation) | found

        def write_summary() -> None:
            write_json(folder / SUMMARY, summary | {"seconds": self.budget.elapsed(), "warnings": journal.warnings})

        write_summary()
        if self.has_report:
            with journal.sparing("The report could not be written. `workbench report` tries again."):
                write_report(folder, self.budget.for_drawing())
            write_summary()

    def _expect(self, choice: Choice) -> Future[Expectation]:
        bench, ensemble = self.setup.bench, choice.ensemble
        others = [one for one in choice.standing.members.values() if one.name not in ensemble.weights]
        rivals = [] if choice.light else sorted(others, key=lambda member: member.loss)[:MOST_RIVALS]
        return bench.executor.submit(
            expected_score,
            bench.shared_problem,
            ensemble.blend,
            choice.standing.best_member(),
            np.stack([member.predictions for member in [*ensemble.members, *rivals]]),
            range(len(ensemble.members)),
            [composition.predictions for composition in choice.study.compositions],
            timeout=self.budget.hung_after,
        )

    def _spread(self, ensemble: Ensemble) -> tuple[Spread | None, dict[str, float]]:
        bench = self.setup.bench
        if not bench.problem.task.is_classification:
            with self.journal.sparing("The model has no prediction intervals."):
                arguments = bench.shared_problem, ensemble.blend.predictions
                return bench.executor.submit(fit_spread, *arguments, timeout=self.budget.hung_after).result()
        return None, {}

    def _assemble(self, ensemble: Ensemble, spread: Spread | None) -> Model:
        setup, problem = self.setup, self.setup.bench.problem
        parts = {member.name: self.journal.pool.parts(member.name) for member in ensemble.members}
        if problem.is_ordered:  # the last has seen the most
            parts = {name: models[-1:] for name, models in parts.items()}
        if again := [member for member in ensemble.members if refit_seconds(problem, member)]:
            parts |= self._refitted(again)
        metric = problem.task.metric
        return Model(
            schema=setup.dataset.schema,
            target=setup.dataset.target,
            log_target=metric.log_target,
            graph=ensemble.graph(parts),
            rule=ensemble.blend.rule,
            plugins=ensemble.plugins,
            metric=metric.name,
            metric_plugin=setup.catalogue.source_of("metric", metric.name),
            scores_probabilities=metric.needs == "probabilities",
            weight_column=setup.options.sample_weight,
            spread=spread,
        )

    def _refitted(self, members: Sequence[Member]) -> dict[str, list[bytes]]:
        """After a holdout or in time order, members learn again from all rows, by weight while there is time."""
        bench, budget, jobs = self.setup.bench, self.budget, {}
        learners = self.setup.catalogue.of_kind("learner")
        usual = {member.name: refit_seconds(bench.problem, member) for member in members}
        room = max(budget.left() - budget.explaining, SHORTEST_CAP) if budget.is_timed else math.inf
        # The latest rows matter too much to skip, so in time order a member hurries however little is left.
        granted = share_refits(usual, room, bench.executor.slots, may_skip=not bench.problem.is_ordered)
        for member in members:
            if member.name in granted and not budget.hurry.is_set():
                learner, seconds = learners[member.recipe.learner], granted[member.name]
                arguments = bench.shared_problem, learner, bench.lineup.views_of(learner), member, seconds
                cap = min(3 * seconds + SHORTEST_CAP, budget.hung_after + 3 * usual[member.name])
                jobs[member.name] = bench.executor.submit(refit_member, *arguments, timeout=cap)
        if skipped := [member.name for member in members if member.name not in jobs]:
            remedy = f"`workbench blend {shlex.quote(str(self.journal.pool.run))}` makes a new run that does"
            self.journal.warn(f"There was no time to refit {listed(skipped)} on all rows. {remedy}.")
        parts = {}
        for name, job in jobs.items():
            with self.journal.sparing(f"{name} could not be refitted on all rows, so it stays as validated."):
                parts[name] = [job.result()]
        return parts
