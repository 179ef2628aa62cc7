"""Tuning one plugin for its own score, with a set number of trials: what a comparison does in place of growing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.api.records import Combiner, Learner
from workbench.compose.composition import Composition, CompositionJob, fit_composition
from workbench.fitting.context import SearchContext, member_name
from workbench.fitting.member import Member, MemberJob, Outcome
from workbench.fitting.proposal import Proposal, derive_seed
from workbench.fitting.training import fit_member, outcome_of
from workbench.model.scoring import direction


@dataclass(frozen=True)
class Tuner:
    context: SearchContext
    trials: int
    repeat: int

    def members(self, learner: Learner) -> Iterator[Outcome]:
        """Fit the learner's trials one after another, and yield each outcome."""
        context = self.context
        views = context.selected.views_of(learner)
        fixed = context.selected.fixed.get(learner.name, {})
        history: list[tuple[Proposal, float]] = []
        for turn in range(self.trials):
            name = member_name(learner.name, self.repeat * self.trials + turn)
            job = MemberJob(name, learner, views, self._seed(turn), turn, history, cap=context.hung_after, fixed=fixed)
            outcome, _ = outcome_of(job, context.submit(fit_member, job))
            yield outcome
            if not outcome.proposal or not outcome.proposal.space:  # it is broken, or has nothing to tune
                return
            history.append((outcome.proposal, self._value(outcome.member)))

    def compositions(self, combiner: Combiner, pool: Sequence[Member]) -> list[Composition]:
        """Fit the combiner's trials on the whole pool. It raises JobError if the combiner fails."""
        context = self.context
        view = context.selected.views[combiner.view]
        fixed = context.selected.fixed.get(combiner.name, {})
        tried: list[Composition] = []
        predictions = {member.name: member.predictions for member in pool}
        for turn in range(self.trials):
            name = f"{combiner.name}-c{self.repeat * self.trials + turn + 1}"
            history = [(one.proposal, self._value(one)) for one in tried]
            job = CompositionJob(name, combiner, view, list(predictions), self._seed(turn), turn, history, fixed=fixed)
            tried.append(context.submit(fit_composition, predictions, job).result())
            if not tried[-1].proposal.space:
                break
        return tried

    def _value(self, trial: Member | Composition | None) -> float:
        if trial is None or np.isnan(trial.score):
            return -math.inf
        return direction(self.context.problem.task.metric) * trial.score

    def _seed(self, turn: int) -> int:
        return derive_seed(self.context.problem.task.seed, 2, self.repeat, turn)
