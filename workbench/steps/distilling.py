"""From an ensemble to one small student, with out-of-fold predictions of its own.

The finished ensemble has seen every row, so a student of it would know the validation rows' answers. Each split's
student therefore learns from that split's fold models. Only the one that is saved learns from the whole ensemble.
"""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from workbench.api.errors import SearchError, UserError, describe
from workbench.compose.ensemble import Ensemble
from workbench.data.posing.problem import Problem
from workbench.fitting.context import member_name
from workbench.fitting.learner import Recipe
from workbench.fitting.member import Outcome
from workbench.fitting.proposal import Proposal
from workbench.fitting.student import Student, StudentJob, as_member, fit_student, student_recipes
from workbench.grow.budget import Budget
from workbench.grow.state import PoolState
from workbench.model.calibration import Calibration
from workbench.model.graph import Graph
from workbench.model.model import Model
from workbench.steps.active_run import ActiveRun
from workbench.steps.composing import Compositions, uncomposed
from workbench.steps.stored_rows import forbidden
from workbench.store.pool import Pool
from workbench.workers.executor import JobError

LAST_TURNS = 2  # the time of the student that is saved, in those of one split's
SHORTEST_TURN = 0.5  # seconds
FINISHING_SECONDS = 1.5


@dataclass(frozen=True)
class Turns:
    """The time for one target's students, which they take in rounds."""

    end: float
    shortest: float = SHORTEST_TURN
    most_overrun: float = math.inf  # times its turn, beyond which a student is passed over
    took: dict[str, float] = field(default_factory=dict)  # by learner, the seconds of its latest student

    @classmethod
    def within(cls, budget: Budget) -> Self:
        return cls(time.monotonic() + budget.left() - budget.explaining - FINISHING_SECONDS)

    def one_of(self, rounds: int) -> float:
        return max((self.end - time.monotonic()) / rounds, self.shortest)

    def kept_by(self, recipes: Sequence[Recipe], turn: float) -> list[Recipe]:
        """Those that are not known to be far too slow for this turn, or else the quickest."""
        seconds = [self.took.get(recipe.learner, 0.0) for recipe in recipes]
        most = max(self.most_overrun * turn, min(seconds))
        return [recipe for recipe, one in zip(recipes, seconds, strict=True) if one <= most]


def train_student(teacher: Model, fold_teachers: Sequence[Graph], run: ActiveRun, turns: Turns) -> Compositions:
    """A pool with the student alone."""
    context, problem = run.context, run.context.problem
    run.phase("distilling")
    learners = [one for one in context.selected.learners if one.students]
    holders = forbidden([one.name for one in learners], context.catalogue, run.options)
    offering = [context.submit(student_recipes, one) for one in learners if one.name not in holders]
    recipes = [recipe for job in offering for recipe in job.result()]
    if not recipes:
        raise UserError("No learner offers a student for this task. `workbench plugins` shows what is loaded.")

    def submit(recipe: Recipe, fold: int | None, seconds: float) -> Future[Student]:
        learner = context.catalogue.of_kind("learner")[recipe.learner]
        every = np.arange(len(problem.y))
        teachers = [one.graph for one in teacher.folds] if fold is None else [fold_teachers[fold]]
        train, test = (every, every[:0]) if fold is None else problem.splits[fold]
        views = context.selected.views_of(learner)
        job = StudentJob(learner, views, recipe, teachers, teacher.plugins, train, test, seconds)
        return context.submit(fit_student, job, timeout=context.hung_after + 3 * seconds)

    last = len(problem.splits) - 1
    rounds = max(math.ceil((last + LAST_TURNS) / context.executor.slots), LAST_TURNS)
    turn = turns.one_of(math.ceil(len(recipes) / context.executor.slots) + rounds)
    recipes = turns.kept_by(recipes, turn)
    trials = _finished(recipes, [submit(one, last, turn) for one in recipes], run)
    turns.took.update((recipe.learner, student.seconds) for recipe, student in trials)
    prompt = turns.kept_by([recipe for recipe, _ in trials], turn)
    # The closest to the teacher. No true answer takes part, so the choice flatters nothing.
    recipe, tried = min((one for one in trials if one[0] in prompt), key=lambda one: one[1].distance)
    turn = turns.one_of(rounds)
    jobs = [submit(recipe, None, LAST_TURNS * turn), *(submit(recipe, fold, turn) for fold in range(last))]
    try:
        final, *students = [*(job.result() for job in jobs), tried]
    except JobError as error:
        raise SearchError(f"The student could not be trained. {error}") from None
    member = context.submit(as_member, member_name(recipe.learner, 0), recipe, students).result()
    outcome = Outcome(member.name, recipe.learner, "finished", member.fit_seconds, Proposal(recipe.settings), member)
    run.record(outcome, [one.pickled for one in students])
    run.pool.add_refit(member.name, final.pickled)
    return uncomposed(PoolState.of(problem, [outcome]), run, models=1)


def teachers_by_split(ensemble: Ensemble, problem: Problem, pool: Pool) -> list[Graph]:
    """None has seen its split's test rows. Where the combiners have, the main members' plain mean stands in."""
    lacking = len(problem.splits) - len(problem.scored_splits) if len(problem.splits) > 1 else 1
    teachers = []
    main = [one for one in ensemble.members if ensemble.weights[one.name] >= 0.5 / len(ensemble.members)]
    for fold in range(lacking):
        models = {one.name: [pool.fold_model_files(one.name)[fold].read_bytes()] for one in main}
        nodes = [one.node(models[one.name]) for one in main]
        teachers.append(Graph(nodes, [], dict.fromkeys(models, 1 / len(main)), Calibration()))
    return teachers + [ensemble.fold_graph(problem, pool, fold) for fold in range(len(problem.splits) - lacking)]


def _finished(
    recipes: Sequence[Recipe], jobs: Sequence[Future[Student]], run: ActiveRun
) -> list[tuple[Recipe, Student]]:
    pairs = list(zip(recipes, jobs, strict=True))
    failures = [f"{recipe.learner}: {describe(error)}" for recipe, job in pairs if (error := job.exception())]
    if len(failures) == len(pairs):
        raise SearchError("No student could be trained." + "".join(f"\n  {one}" for one in failures))
    for failure in failures:
        run.warn(f"A student failed. {failure}")
    return [(recipe, job.result()) for recipe, job in pairs if not job.exception()]
