"""Tuning one plugin for its own score, with a set number of trials: what a comparison does in place of growing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.api.records import Combiner, Learner
from workbench.compose.composition import Composition, Request, fit_composition
from workbench.fitting.bench import Bench, member_name
from workbench.fitting.member import Member, Order, Outcome
from workbench.fitting.proposal import Proposal, derive_seed
from workbench.fitting.training import fit_member
from workbench.model.scoring import direction
from workbench.workers.executor import JobError


@dataclass(frozen=True)
class Tuner:
    bench: Bench
    trials: int
    repeat: int
    cap: float  # the seconds after which a trial counts as hung

    def members(self, learner: Learner) -> Iterator[Outcome]:
        history: list[tuple[Proposal, float]] = []
        for turn in range(self.trials):
            order = Order(
                name=member_name(learner.name, self.repeat * self.trials + turn),
                learner=learner,
                views=self.bench.lineup.views_of(learner),
                turn=turn,
                seed=self._seed(turn),
                history=history,
                seconds=math.inf,
                cap=self.cap,
                rival=None,
                fixed=self.bench.lineup.fixed.get(learner.name, {}),
            )
            try:
                outcome, _ = self.bench.executor.submit(
                    fit_member, self.bench.shared_problem, order, timeout=self.cap
                ).result()
            except JobError as error:
                outcome = Outcome(order.name, learner.name, "lost", 0.0, reason=str(error))
            yield outcome
            if not outcome.proposal or not outcome.proposal.space:  # it is broken, or has nothing to tune
                return
            history.append((outcome.proposal, self._value(outcome.member)))

    def compositions(self, combiner: Combiner, pool: Sequence[Member]) -> list[Composition]:
        """Raises JobError if the combiner fails."""
        bench, tried = self.bench, list[Composition]()
        predictions = {member.name: member.predictions for member in pool}
        for turn in range(self.trials):
            request = Request(
                name=f"{combiner.name}-c{self.repeat * self.trials + turn + 1}",
                combiner=combiner,
                view=bench.lineup.views[combiner.view],
                members=list(predictions),
                turn=turn,
                seed=self._seed(turn),
                history=[(one.proposal, self._value(one)) for one in tried],
                seconds=math.inf,
                fixed=bench.lineup.fixed.get(combiner.name, {}),
            )
            job = bench.executor.submit(fit_composition, bench.shared_problem, predictions, request, timeout=self.cap)
            tried.append(job.result())
            if not tried[-1].proposal.space:
                break
        return tried

    def _value(self, trial: Member | Composition | None) -> float:
        if trial is None or np.isnan(trial.score):
            return -math.inf
        return direction(self.bench.problem.task.metric) * trial.score

    def _seed(self, turn: int) -> int:
        return derive_seed(self.bench.problem.task.seed, 2, self.repeat, turn)
