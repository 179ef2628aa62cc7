"""The members that a combiner gets on its first turn."""

from collections.abc import Sequence

import numpy as np

from workbench.data.posing.problem import Problem
from workbench.fitting.member import Member

SHORTLIST = 16


def shortlist(problem: Problem, members: Sequence[Member]) -> list[Member]:
    """List the members that the best average uses, then each learner's best, then the best of the rest."""
    # Copies add nothing.
    members = list({(one.recipe.learner, one.loss): one for one in reversed(members)}.values())[::-1]
    weights = problem.truth.solve(np.stack([m.predictions for m in members]))
    by_weight = [members[index] for index in np.argsort(-weights, kind="stable") if weights[index] > 0]
    by_loss = sorted(members, key=lambda member: member.loss)
    best_of_each = {member.recipe.learner: member for member in reversed(by_loss)}
    ranked = [by_loss[0], *by_weight[: SHORTLIST - 4], *sorted(best_of_each.values(), key=lambda m: m.loss), *by_loss]
    return list({member.name: member for member in ranked}.values())[:SHORTLIST]


def specialists(members: Sequence[Member]) -> list[Member]:
    """The best member on each subset of the columns."""
    best: dict[tuple[str, ...], Member] = {}
    for member in sorted(members, key=lambda member: member.loss):
        if member.recipe.columns:
            best.setdefault(tuple(member.recipe.columns), member)
    return list(best.values())[:SHORTLIST]
