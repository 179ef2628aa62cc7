"""Is my plugin any good? Each contender gets the same splits and the same number of trials."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from workbench.api.errors import SearchError, UserError
from workbench.api.records import Combiner, Learner
from workbench.compose.study import shortlist
from workbench.data.dialect import Source
from workbench.fitting.member import Member
from workbench.grow.budget import hung_after
from workbench.grow.tuning import Tuner
from workbench.insight.contest import fold_scores, paired_difference
from workbench.model.scoring import constant_guess, direction
from workbench.store.files import write_json
from workbench.store.folder import FORMAT, SUMMARY, stem_of
from workbench.workers.executor import Executor, JobError
from workbench.workflows.journal import Journal
from workbench.workflows.options import Options
from workbench.workflows.session import Session, Watcher
from workbench.workflows.setup import set_up
from workbench.workflows.validation import make_splits

TRIALS = 8
YARDSTICK = "lightgbm_default"
CONSTANT = "constant guess"

Contender = tuple[str, str]  # its kind and name


def compare(
    source: Source, options: Options, repeats: int, executor: Executor, started: float, watch: Watcher = nullcontext
) -> dict[str, Any]:
    """The comparison's summary, which is also saved in its folder."""
    if isinstance(repeats, bool) or not isinstance(repeats, int) or repeats < 1:
        raise UserError(f"--repeats takes a whole number from 1 up, not {repeats!r}.")
    trials = options.trials or TRIALS
    options = replace(options, time=None, trials=trials, members=(), subsets=(), resume=False)
    if repeats > 1 and (options.order_by or options.fold_column):
        raise UserError("--repeats needs new splits, which --order-by and --fold-column do not allow.")
    with Session(options, started, watch) as session:
        setup = set_up(source, options, executor)
        journal = session.open(setup, stem_of(source))
        bench, problem = setup.bench, setup.bench.problem
        (yardstick,) = setup.catalogue.choose("learner", [YARDSTICK], problem.task.kind)
        learners = [yardstick, *(one for one in bench.lineup.learners if not one.late and one.name != YARDSTICK)]
        combiners = list(bench.lineup.combiners) if options.combiners else []
        journal.open(command="compare", data=stem_of(source), planned=repeats * (1 + trials * (len(learners) - 1)))
        journal.phase("comparing")
        contest = Contest(journal, learners, combiners)
        for repeat in range(repeats):
            splits = make_splits(setup.dataset, problem.ties, replace(setup.options, seed=options.seed + repeat))
            again = replace(bench, problem=replace(problem, splits=splits))
            contest.play(Tuner(again, trials, repeat, hung_after(problem)))
        rows = contest.rows(direction(problem.task.metric), len(problem.scored_splits))
        journal.events.emit("comparison", rows=rows)
        summary = {
            "format": FORMAT,
            "target": setup.dataset.target.name,
            "task": problem.task.kind,
            "metric": problem.task.metric.name,
            "greater_is_better": problem.task.metric.greater_is_better,
            "trials": trials,
            "repeats": repeats,
            "folder": str(journal.pool.run),
            "contenders": rows,
            "failures": setup.failures | contest.failures,
            "mlflow": session.tracker.address(journal.warn),
        }
        write_json(journal.pool.run / SUMMARY, summary)
    return summary


@dataclass
class Contest:
    journal: Journal
    learners: list[Learner]
    combiners: list[Combiner]
    failures: dict[str, str] = field(default_factory=dict)
    scores: dict[Contender, list[float]] = field(default_factory=lambda: defaultdict(list))  # by fold and repeat
    seconds: dict[Contender, list[float]] = field(default_factory=lambda: defaultdict(list))  # by trial

    def play(self, tuner: Tuner) -> None:
        """One repeat. Contenders run side by side, and each one's trials follow one another."""
        problem = tuner.bench.problem
        self._score(tuner, ("baseline", CONSTANT), [constant_guess(problem)], [0.0])
        threads = ThreadPoolExecutor(len(self.learners) + len(self.combiners))
        try:
            yardstick, *others = threads.map(lambda learner: self._tune_learner(tuner, learner), self.learners)
            if not yardstick:
                raise SearchError(f"The default LightGBM could not be trained. {self.failures[YARDSTICK]}")
            pool = shortlist(problem, [member for tried in others for member in tried] or yardstick)
            list(threads.map(lambda combiner: self._tune_combiner(tuner, combiner, pool), self.combiners))
        finally:
            threads.shutdown(wait=False)  # after Ctrl-C, they end when the workers do

    def rows(self, sign: int, folds: int) -> list[dict[str, Any]]:
        """The contenders, the best first. A gain is positive where the contender is the better."""
        constant, yardstick = self.scores["baseline", CONSTANT], self.scores["baseline", YARDSTICK]
        whole = {contender: scores for contender, scores in self.scores.items() if len(scores) == len(constant)}
        ranked = sorted(whole, key=lambda contender: (-sign * np.nanmean(whole[contender]), contender))
        rows = []
        for kind, name in ranked:
            ours, leader = whole[kind, name], next(one for one in ranked if one[0] == kind)
            row: dict[str, Any] = {"name": name, "kind": kind, "score": float(np.nanmean(ours))}
            for rival, theirs in {"constant": constant, "lightgbm": yardstick, "leader": whole[leader]}.items():
                gap, margin = paired_difference(ours, theirs, folds)
                row |= {f"gain_on_{rival}": sign * gap + 0.0, f"margin_on_{rival}": margin}
            gain, margin = row["gain_on_lightgbm"], row["margin_on_lightgbm"]
            verdict = "better" if gain > margin else "worse" if gain < -margin else "unclear"
            took = self.seconds[kind, name]
            rows.append(row | {"verdict": "" if name == YARDSTICK else verdict, "fit_seconds": float(np.mean(took))})
        return rows

    def _tune_learner(self, tuner: Tuner, learner: Learner) -> list[Member]:
        members = []
        for outcome in tuner.members(learner):
            self.journal.on_outcome(outcome, [])
            if outcome.member:
                members.append(outcome.member)
            else:
                self.failures.setdefault(learner.name, outcome.reason)
        if members:
            contender = "baseline" if learner.name == YARDSTICK else "learner", learner.name
            self._score(tuner, contender, [one.predictions for one in members], [one.fit_seconds for one in members])
        return members

    def _tune_combiner(self, tuner: Tuner, combiner: Combiner, pool: list[Member]) -> None:
        try:
            tried = tuner.compositions(combiner, pool)
        except JobError as error:
            self.failures.setdefault(combiner.name, str(error))
            return
        self._score(
            tuner, ("combiner", combiner.name), [one.predictions for one in tried], [one.seconds for one in tried]
        )

    def _score(self, tuner: Tuner, contender: Contender, trials: list[np.ndarray], seconds: list[float]) -> None:
        job = tuner.bench.executor.submit(fold_scores, tuner.bench.shared_problem, trials, timeout=tuner.cap)
        try:
            self.scores[contender] += job.result()
        except JobError as error:
            raise SearchError(f"{contender[1]} could not be scored. {error}") from None
        self.seconds[contender] += seconds
