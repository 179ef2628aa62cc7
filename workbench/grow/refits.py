"""Which of the chosen members' refits are worth their time, and how the workers share them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from workbench.data.posing.problem import HOLDOUT, Problem
from workbench.fitting.context import SearchContext
from workbench.fitting.member import Member
from workbench.fitting.refit import refit_offer, refit_seconds
from workbench.grow.budget import SHORTEST_CAP

Key = TypeVar("Key")

TIGHTEST_REFIT = 0.7  # of its usual time
FURTHER_GAIN = 0.3  # of a member's second fit, beside its first
TRAINING_SHARE = 0.6  # of the workers' time


class Refit(NamedTuple):
    member: Member
    number: int  # among that member's fits
    seconds: float
    is_due: bool  # whether time is kept back for it. The others get what is left over


def refits_of(
    problem: Problem, members: Sequence[Member], weights: Mapping[str, float], worker_seconds: float
) -> list[Refit]:
    """Return the members' refits, in the order to make them in. `worker_seconds` is the budget of all workers.

    A quarter more rows gain a model about as much as all its training time does. So a refit is due if it takes a
    smaller share of that time than its member has of the model. In time order the latest rows are always worth it.
    """
    unseen = 1.0 if problem.has_folds else min(len(problem.scored) / len(problem.y) / HOLDOUT, 1)
    ranked = []
    for member in members:
        seconds = refit_seconds(problem, member)
        for number in range(problem.models_a_member if seconds else 0):
            gain = weights[member.name] * unseen * FURTHER_GAIN**number
            is_due = problem.is_ordered or seconds / worker_seconds <= gain * TRAINING_SHARE
            ranked.append(((not is_due, number, -gain), Refit(member, number, seconds, is_due)))
    return [refit for _, refit in sorted(ranked, key=lambda pair: pair[0])]


def makespan(jobs: Iterable[float], slots: int) -> float:
    """How long jobs of these seconds take, if each goes to the first of the workers that is free."""
    loads = [0.0] * max(slots, 1)
    for seconds in jobs:
        loads[loads.index(min(loads))] += seconds
    return max(loads)


def share_refits(usual: Mapping[Key, float], room: float, slots: int, may_skip: bool) -> dict[Key, float]:
    """The seconds for each refit to aim at, first come first served, when each worker has `room`."""
    if math.isinf(room):
        return dict.fromkeys(usual, math.inf)
    spare = [room] * slots
    granted = {}
    for key, seconds in usual.items():
        most = max(spare)
        if TIGHTEST_REFIT * seconds <= most or not may_skip:
            granted[key] = min(1.2 * seconds, max(most, seconds / 2))
            spare[spare.index(most)] -= seconds
    return granted


def refit_limits(context: SearchContext, member: Member, granted: float) -> tuple[float, float]:
    """Return the seconds until a refit's deadline, and those after which it is killed."""
    hung_after = context.hung_after + 3 * refit_seconds(context.problem, member)
    return refit_offer(context.problem, member, granted), min(3 * granted + SHORTEST_CAP, hung_after)
