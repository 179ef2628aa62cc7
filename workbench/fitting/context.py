"""What every phase of a search works with: the problem, the chosen plugins, and the workers."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from workbench.api.records import Combiner, Learner, Settings, View
from workbench.data.posing.problem import Problem
from workbench.host.catalogue import Catalogue
from workbench.workers.executor import Executor, Value

LATE_AFTER = 100  # members, before any late plugin gets a turn


@dataclass(frozen=True)
class PinnedMember:
    learner: Learner
    settings: Settings


@dataclass(frozen=True)
class SelectedPlugins:
    learners: Sequence[Learner]  # in the order of their first turns
    combiners: Sequence[Combiner]
    views: Mapping[str, View]
    fixed: Mapping[str, Settings] = field(default_factory=dict)  # by learner or combiner
    pinned: Mapping[int, PinnedMember] = field(default_factory=dict)  # by number; new ones are trained first
    subsets: Sequence[list[str]] = ()
    own: Sequence[str] = ()  # the learners that the user named or brought
    own_combiners: Sequence[str] = ()  # likewise
    unconstrained: Sequence[str] = ()  # the bundled plugins that are left out, as they cannot keep --monotone

    @property
    def pinned_names(self) -> list[str]:
        return [member_name(pin.learner.name, number) for number, pin in self.pinned.items()]

    def views_of(self, learner: Learner) -> dict[str, View]:
        return {name: self.views[name] for name in learner.views}

    def fixed_for(self, learner: str, number: int) -> Settings:
        """The settings that the search's member of this number must have."""
        own = self.pinned[number].settings if number in self.pinned else {}
        return {**self.fixed.get(learner, {}), **own}

    def columns_for(self, number: int, columns: Sequence[str], seed: int) -> list[str] | None:
        """Return that member's own columns, if a combiner wants such members.

        Beside combiners that do not, every second member has them. The user's subsets take turns.
        """
        wants = [combiner.column_subsets for combiner in self.combiners if not combiner.late]
        turn, rest = divmod(number - len(self.pinned), 1 if all(wants) else 2)
        if not any(wants) or number in self.pinned or rest:
            return None
        if self.subsets:
            return self.subsets[turn % len(self.subsets)]
        drawn = np.random.default_rng(seed).permutation(len(columns))[: math.ceil(len(columns) / 2)]
        return [columns[index] for index in sorted(drawn)]


@dataclass(frozen=True)
class SearchContext:
    executor: Executor
    problem: Problem
    catalogue: Catalogue
    selected: SelectedPlugins

    @property
    def hung_after(self) -> float:
        """The cap on a job, in seconds, where no clock sets one."""
        return 60 + self.problem.task.n_rows * self.problem.task.n_columns * self.problem.task.n_outputs / 2000

    def submit(self, job: Callable[..., Value], *arguments: object, timeout: float | None = None) -> Future[Value]:
        """Have a worker run `job(problem, *arguments)`."""
        cap = self.hung_after if timeout is None else timeout
        return self.executor.submit(job, self._shared_problem, *arguments, timeout=cap)

    @cached_property
    def _shared_problem(self) -> Problem:
        return self.executor.share(self.problem)


def member_name(learner: str, number: int) -> str:
    return f"{learner}-{number + 1}"


def number_of(name: str) -> int:
    """Return the number in a member's or a composition's name. One that the user named has none."""
    found = re.search(r"-c?(\d+)$", name)
    return int(found[1]) - 1 if found else -1
