"""From a pool to a model: compose, blend, assemble, and measure what the model relies on."""

import math
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from workbench.api.errors import SearchError
from workbench.compose.blend import Blend, choose_blend
from workbench.compose.composition import Composition
from workbench.compose.expectation import Expectation, expected_score
from workbench.compose.study import Composer, Limits, Study
from workbench.fitting.member import Member, refit_member
from workbench.grow.budget import Budget
from workbench.grow.standing import Standing
from workbench.host.sources import PluginSource
from workbench.insight.importance import Importances, loss_rises, summarise
from workbench.model.graph import CompositionNode, Graph, MemberNode
from workbench.model.model import Model
from workbench.workers.executor import JobError
from workbench.workflows.journal import Journal
from workbench.workflows.setup import Setup

SHORTEST_CAP = 2.0  # seconds: however late it is, a job that is not hanging gets to finish


@dataclass(frozen=True)
class Ensemble:
    """The blend, with all that it needs."""

    blend: Blend
    compositions: list[Composition]
    members: list[Member]  # by weight, the largest first
    weights: dict[str, float]


@dataclass(frozen=True)
class Finisher:
    setup: Setup
    budget: Budget
    journal: Journal
    standing: Standing

    def compose(self) -> Study:
        budget, members = self.budget, list(self.standing.members.values())
        if not members:
            raise SearchError(f"No member could be trained.{_causes(self.standing.failures())}")
        limits = Limits(math.inf, budget.hung_after)
        if budget.is_timed:
            seconds = min(budget.left() - budget.explaining, 2 * budget.composing)
            limits = Limits(seconds, max(budget.composing, SHORTEST_CAP))
        study = Composer(self.setup.bench, members, self.setup.options.diversity, limits).compose()
        if self.setup.options.combiners and not study.compositions:
            raise SearchError(f"None of the combiners that were asked for worked.{_causes(study.failures)}")
        for combiner, reason in study.failures.items():
            self.journal.events.emit("warning", message=f"The combiner {combiner!r} is set aside. {reason}")
        return study

    def blend(self, study: Study) -> Ensemble:
        bench, winners = self.setup.bench, study.winners()
        alone = None if self.setup.options.combiners else self.standing.best_member()
        job = bench.executor.submit(choose_blend, bench.shared_problem, winners, alone, timeout=self.budget.hung_after)
        try:
            blend = job.result()
        except JobError as error:
            raise SearchError(f"The members could not be blended. {error}") from None
        weights = blend.member_weights(winners)
        compositions = [one for one in winners if one.name in blend.weights]
        return Ensemble(blend, compositions, [self.standing.members[name] for name in weights], weights)

    def assemble(self, ensemble: Ensemble) -> Model:
        setup, metric = self.setup, self.setup.bench.problem.task.metric
        parts = {member.name: self.journal.pool.parts(member.name) for member in ensemble.members}
        if len(setup.bench.problem.splits) == 1:
            parts |= self._refitted(ensemble.members)
        return Model(
            schema=setup.dataset.schema,
            target=setup.dataset.target,
            log_target=metric.log_target,
            graph=_graph(ensemble, parts, [one.part for one in ensemble.compositions]),
            rule=ensemble.blend.rule,
            plugins=self._plugins(ensemble),
            metric=metric.name,
            metric_plugin=setup.catalogue.source_of("metric", metric.name),
        )

    def assess(self, ensemble: Ensemble, study: Study) -> tuple[Expectation, Importances]:
        """The expected score and the importances, side by side. Failing at either does not cost the model."""
        bench, pool = self.setup.bench, self.standing.members
        expecting = bench.executor.submit(
            expected_score,
            bench.shared_problem,
            ensemble.blend,
            np.stack([member.predictions for member in pool.values()]),
            [list(pool).index(member.name) for member in ensemble.members],
            [composition.predictions for composition in study.compositions],
            timeout=self.budget.hung_after,
        )
        importances = Importances({}, {}, 0)
        try:
            importances = summarise(list(bench.problem.table), [job.result() for job in self._permute(ensemble)])
        except JobError as error:
            self.journal.warn(f"Importances could not be measured. {error}")
        try:
            return expecting.result(), importances
        except JobError as error:
            self.journal.warn(f"The expected score is only the validation score, which flatters. {error}")
            return Expectation(ensemble.blend.score, math.nan), importances

    def _permute(self, ensemble: Ensemble) -> list[Future[np.ndarray]]:
        bench, problem = self.setup.bench, self.setup.bench.problem
        splits, slots = problem.scored_splits, bench.executor.slots
        seconds = math.inf
        if self.budget.is_timed:
            seconds = min(self.budget.left(), 2 * self.budget.explaining) / math.ceil((len(splits) + 1) / slots)
        stored = {member.name: self.journal.pool.parts(member.name) for member in ensemble.members}
        jobs = []
        for fold, split in enumerate(splits):
            parts = {name: [folds[fold % len(folds)]] for name, folds in stored.items()}  # a holdout has just one
            graph = _graph(ensemble, parts, [one.fold_parts[fold] for one in ensemble.compositions])
            arguments = (bench.shared_problem, graph, self._plugins(ensemble), problem.scored[split.test], seconds)
            jobs.append(bench.executor.submit(loss_rises, *arguments, timeout=self.budget.hung_after))
        return jobs

    def _refitted(self, members: Sequence[Member]) -> dict[str, list[bytes]]:
        """After a holdout, the members learn again from all rows."""
        bench, lineup, jobs = self.setup.bench, self.setup.bench.lineup, {}
        learners = self.setup.catalogue.of_kind("learner")
        growth = len(bench.problem.y) / len(bench.problem.splits[0].train)
        for member in members:
            learner = learners[member.recipe.learner]
            seconds = 1.2 * growth * member.fit_seconds if self.budget.is_timed else math.inf
            arguments = bench.shared_problem, learner, lineup.views_of(learner), member, seconds
            cap = min(3 * seconds + SHORTEST_CAP, self.budget.hung_after + 3 * growth * member.fit_seconds)
            jobs[member.name] = bench.executor.submit(refit_member, *arguments, timeout=cap)
        parts = {}
        for name, job in jobs.items():
            try:
                parts[name] = [job.result()]
            except JobError as error:
                self.journal.warn(f"{name} could not be refitted on all rows, so it stays as validated. {error}")
        return parts

    def _plugins(self, ensemble: Ensemble) -> list[PluginSource]:
        catalogue = self.setup.catalogue
        used = [("learner", member.recipe.learner) for member in ensemble.members]
        used += [("view", member.recipe.view) for member in ensemble.members]
        for composition in ensemble.compositions:
            combiner = catalogue.of_kind("combiner")[composition.combiner]
            used += [("combiner", combiner.name), ("view", combiner.view)]
        return list(dict.fromkeys(catalogue.source_of(kind, name) for kind, name in used))


def _graph(ensemble: Ensemble, member_parts: dict[str, list[bytes]], composition_parts: list[bytes]) -> Graph:
    members = [
        MemberNode(member.name, member.recipe.learner, member.calibration, member_parts[member.name])
        for member in ensemble.members
    ]
    compositions = [
        CompositionNode(one.name, one.combiner, list(one.weights), one.calibration, part)
        for one, part in zip(ensemble.compositions, composition_parts, strict=True)
    ]
    return Graph(members, compositions, ensemble.blend.weights, ensemble.blend.calibration)


def _causes(failures: dict[str, str]) -> str:
    return "".join(f"\n  {name}: {reason}" for name, reason in failures.items())
