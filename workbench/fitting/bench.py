"""What every phase of a search works with: the problem, the chosen plugins, and the workers."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from workbench.api.records import Combiner, Learner, Settings, View
from workbench.data.problem import Problem
from workbench.workers.executor import Executor

LATE_AFTER = 100  # members, before any late plugin gets a turn


@dataclass(frozen=True)
class Pin:
    """A member that the user asked for."""

    learner: Learner
    settings: Settings


@dataclass(frozen=True)
class Lineup:
    learners: Sequence[Learner]  # in the order of their first turns
    combiners: Sequence[Combiner]
    views: Mapping[str, View]
    fixed: Mapping[str, Settings] = field(default_factory=dict)  # by learner or combiner
    pinned: Sequence[Pin] = ()  # the first members to be trained
    subsets: Sequence[list[str]] = ()
    own: Sequence[str] = ()  # the learners that the user named or brought

    @property
    def pinned_names(self) -> list[str]:
        return [member_name(pin.learner.name, number) for number, pin in enumerate(self.pinned)]

    def views_of(self, learner: Learner) -> dict[str, View]:
        return {name: self.views[name] for name in learner.views}

    def fixed_for(self, learner: str, number: int) -> Settings:
        """The settings that the search's member of this number must have."""
        own = self.pinned[number].settings if number < len(self.pinned) else {}
        return {**self.fixed.get(learner, {}), **own}

    def columns_for(self, number: int, columns: Sequence[str], seed: int) -> list[str] | None:
        """That member's own columns, if a combiner wants such members.

        Beside combiners that do not, every second member has them. The user's subsets take turns.
        """
        wants = [combiner.column_subsets for combiner in self.combiners if not combiner.late]
        turn, rest = divmod(number - len(self.pinned), 1 if all(wants) else 2)
        if not any(wants) or turn < 0 or rest:
            return None
        if self.subsets:
            return self.subsets[turn % len(self.subsets)]
        drawn = np.random.default_rng(seed).permutation(len(columns))[: math.ceil(len(columns) / 2)]
        return [columns[place] for place in sorted(drawn)]


@dataclass(frozen=True)
class Bench:
    executor: Executor
    problem: Problem
    lineup: Lineup

    @cached_property
    def shared_problem(self) -> Problem:
        """What to pass to a job in place of the problem."""
        return self.executor.share(self.problem)


def member_name(learner: str, number: int) -> str:
    return f"{learner}-{number + 1}"


def number_of(name: str) -> int:
    """Of a member or a composition. One that the user named has none."""
    found = re.search(r"-c?(\d+)$", name)
    return int(found[1]) - 1 if found else -1
