"""That a search keeps its time. The budget, the grower and the schedule are real; the clock and the workers are not."""

import math
from concurrent.futures import Future
from dataclasses import dataclass, replace

import numpy as np
import pytest

from workbench import Learner, Metric
from workbench.checks.samples import sample_problem
from workbench.fitting.context import SearchContext, SelectedPlugins
from workbench.fitting.learner import Recipe
from workbench.fitting.member import Member, Outcome
from workbench.grow import budget as budget_module
from workbench.grow import grower as grower_module
from workbench.grow.budget import CLOSING_SECONDS, Budget
from workbench.grow.grower import Grower
from workbench.grow.state import PoolState
from workbench.host.catalogue import Catalogue
from workbench.model.calibration import Calibration
from workbench.workers.executor import JobTimeout

PROBLEM = sample_problem("regression", Metric("any", np.mean, needs="values"))


@dataclass(frozen=True)
class Cost:
    """How long a learner's members take, give or take a half."""

    seconds: float
    hurries: bool = False  # to meet its deadline, as a booster does
    hangs_from: float = math.inf  # this turn on


class Simulation:
    """An executor, and the clock that its jobs take their time on. Time passes only while the grower waits."""

    trouble = ""

    def __init__(self, slots, costs):
        self.slots = slots
        self.costs = costs
        self.now = 1000.0
        self.busy_seconds = 0.0
        self.running = {}  # for each future, when it ends, and with what
        self.generator = np.random.default_rng(0)

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.busy_seconds += seconds * len(self.running)
        self.now += seconds
        assert self.now < 10_000, "The search does not end."
        for future, (end, result) in list(self.running.items()):
            if end <= self.now + 1e-9:
                del self.running[future]
                if result is None:
                    future.set_exception(JobTimeout("It was stopped."))
                else:
                    future.set_result((result, []))

    def wait(self, futures, timeout, return_when):
        if futures and not any(future.done() for future in futures):
            self.sleep(min(timeout, *(end - self.now for end, _ in self.running.values())))

    def share(self, value):
        return value

    def submit(self, function, problem, job, timeout):
        assert len(self.running) < self.slots
        seconds = self._seconds_for(job)
        future = Future()
        outcome = self._outcome(job, seconds) if seconds <= timeout else None
        self.running[future] = (self.now + min(seconds, timeout), outcome)
        return future

    def cancel(self, future):
        del self.running[future]

    def _seconds_for(self, job):
        cost = self.costs[job.learner.name]
        if job.turn >= cost.hangs_from:
            return math.inf
        usual = cost.seconds * self.generator.uniform(0.5, 1.5)
        return min(usual, max(job.seconds, usual / 10)) if cost.hurries else usual

    def _outcome(self, job, seconds):
        errors = self.generator.normal(size=len(PROBLEM.y))
        loss = np.mean(errors**2)
        recipe = Recipe(job.learner.name, {}, "dense", job.seed)
        member = Member(job.name, recipe, (PROBLEM.y + errors)[:, None], Calibration(), loss, loss, seconds)
        return Outcome(job.name, job.learner.name, "finished", seconds, member=member)


@pytest.fixture
def grow(monkeypatch):
    def run(seconds, slots, costs, reading=0.0, problem=PROBLEM):
        simulation = Simulation(slots, costs)
        monkeypatch.setattr(budget_module, "time", simulation)
        monkeypatch.setattr(grower_module, "time", simulation)
        monkeypatch.setattr(grower_module, "wait", simulation.wait)
        budget = Budget.plan(simulation.now, seconds, None, problem)
        simulation.sleep(reading)
        learners = [Learner(name, lambda trial, task: None) for name in costs]
        views = {view: None for learner in learners for view in learner.views}
        context = SearchContext(simulation, problem, Catalogue(), SelectedPlugins(learners, [], views))
        grower = Grower(context, budget, lambda *_: None, lambda _: None)
        return grower.grow(PoolState(problem)), budget, simulation

    return run


def spend_the_rest(pool, budget, simulation):
    """Each later phase takes all the time that it is granted."""
    finishing = pool.finishing(simulation.slots, budget.seconds)
    composing = budget.for_composing(finishing)
    simulation.sleep(composing + finishing)
    explaining = budget.for_explaining(0.0)
    simulation.sleep(explaining + CLOSING_SECONDS)
    return composing, explaining


def scaled(costs, seconds):
    return {name: replace(cost, seconds=cost.seconds * seconds) for name, cost in costs.items()}


# In shares of the budget.
MIXES = {
    "even": {"first": Cost(0.1), "second": Cost(0.1)},
    "uneven": {"quick": Cost(0.05), "slow": Cost(0.35)},
    "one is too slow": {"quick": Cost(0.08), "slow": Cost(5)},
    "one hurries": {"quick": Cost(0.08), "booster": Cost(0.8, hurries=True)},
    "one hangs": {"quick": Cost(0.08), "hanging": Cost(0.1, hangs_from=0)},
    "one hangs later": {"quick": Cost(0.08), "hanging": Cost(0.08, hangs_from=3)},
    "alone": {"only": Cost(0.12)},
}


@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize(("seconds", "slots"), [(10, 1), (10, 4), (60, 2), (300, 1)])
def test_a_search_uses_its_time_and_ends_within_it(grow, seconds, slots, mix):
    pool, budget, simulation = grow(seconds, slots, scaled(MIXES[mix], seconds), reading=seconds / 20)
    assert pool.members and not simulation.running
    assert simulation.busy_seconds > 0.45 * seconds * slots
    composing, explaining = spend_the_rest(pool, budget, simulation)
    assert composing > 0 and explaining > 0
    assert budget.elapsed() <= seconds + 1e-6


@pytest.mark.parametrize(("weight", "seconds"), [(0.005, 2), (0.2, 2), (0.7, 30)])
def test_time_is_kept_back_only_for_refits_that_are_worth_it(weight, seconds):
    holdout = replace(PROBLEM, splits=PROBLEM.splits[:1])
    outcomes = []
    for name, took in {"quick": 2, "slow": 30}.items():
        member = Member(name, Recipe(name, {}, "dense", 0), np.zeros(1), Calibration(), 1, 1, took)
        outcomes.append(Outcome(name, name, "finished", took, member=member))
    pool = PoolState(holdout, tuple(outcomes), {"quick": 1 - weight, "slow": weight})
    assert pool.finishing(2, 60) == pytest.approx(seconds * len(holdout.y) / len(holdout.splits[0].train))


def test_a_first_member_may_outlast_a_tiny_budget_and_no_other_follows(grow):
    pool, budget, _ = grow(2, 1, {"first": Cost(6), "second": Cost(6)})
    (outcome,) = pool.outcomes
    assert outcome.member and budget.elapsed() == pytest.approx(outcome.seconds)


def test_the_others_are_stopped_once_a_late_first_member_has_come(grow):
    pool, budget, _ = grow(4, 2, {"first": Cost(5), "hanging": Cost(1, hangs_from=0)})
    assert [outcome.status for outcome in pool.outcomes] == ["finished", "late"]
    assert budget.elapsed() < pool.outcomes[0].seconds + 0.2


def test_a_search_in_which_every_member_hangs_ends_within_its_time(grow):
    pool, budget, _ = grow(60, 2, dict.fromkeys(["first", "second"], Cost(1, hangs_from=0)))
    assert pool.failures().keys() == {"first", "second"}
    assert budget.elapsed() < 60
