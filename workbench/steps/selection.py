"""From the user's options to the plugins that a search will use, each checked before any training."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd

from workbench.api import arguments
from workbench.api.errors import UserError, describe, listed, unknown_name
from workbench.api.records import MONOTONE, Combiner, Learner, Settings, Task
from workbench.data.posing.problem import Problem
from workbench.data.sampling import stratified_sample
from workbench.fitting.context import PinnedMember, SearchContext, SelectedPlugins
from workbench.fitting.learner import NO_WEIGHTS, Fitter, Recipe, last_step
from workbench.fitting.proposal import build_with, propose_for, view_of
from workbench.host.catalogue import Catalogue
from workbench.host.sources import is_bundled
from workbench.options.search import Options
from workbench.workers.executor import Executor, JobError

TRIAL_ROWS = 100
TRIAL_SECONDS = 30.0
BUILD_SECONDS = 5.0
NOT_MONOTONE = "It does not declare that it keeps --monotone, or its view does not."

EarlierMembers = Mapping[int, Recipe | None]  # of a resumed search, by number; None if it cannot be used


def select_plugins(
    catalogue: Catalogue, options: Options, problem: Problem, executor: Executor, earlier: EarlierMembers
) -> tuple[SelectedPlugins, dict[str, str]]:
    """The selection, and why any plugin that the user did not name is left out of it."""
    kind, left_out, unconstrained = problem.task.kind, {}, []
    views = {view.name: view for view in catalogue.choose("view", None, kind)}
    has_text = any(isinstance(dtype, pd.StringDtype) for dtype in problem.table.dtypes)

    def usable(role: str, names: Sequence[str]) -> list[Any]:
        records = []
        for record in catalogue.choose(role, names, kind):
            wanted = record.views if role == "learner" else [record.view]
            if missing := [view for view in wanted if view not in views]:
                left_out[record.name] = str(unknown_name("view", missing[0], views, f"a {kind} task"))
                if names:
                    raise UserError(f"The {role} {record.name!r} cannot be used. {left_out[record.name]}")
            elif getattr(record, "needs_text", False) and not has_text and not names:
                continue
            elif options.monotone and not all(MONOTONE in one.keeps for one in [record, *(views[v] for v in wanted)]):
                if names:
                    raise UserError(f"The {role} {record.name!r} cannot be used. {NOT_MONOTONE}")
                if not is_bundled(catalogue.source_of(role, record.name)):
                    left_out[record.name] = NOT_MONOTONE
                elif not record.late:
                    unconstrained.append(record.name)
            elif names or (options.subsets and getattr(record, "column_subsets", False)):
                records.append(replace(record, late=False))
            elif not record.late or options.time or options.trials:
                records.append(record)
        unweighted = [] if problem.weights is None else _unweighted(records, problem.task, executor)
        if unweighted and len(unweighted) == len(records):
            raise UserError(f"--sample-weight leaves no {role}: {listed(unweighted)} cannot take weights.")
        # A late one would hardly have had a turn, so it is not worth a line.
        left_out.update({one.name: NO_WEIGHTS for one in records if one.name in unweighted and not one.late})
        return [record for record in records if record.name not in unweighted]

    learners = sorted(usable("learner", options.learners), key=lambda learner: (learner.late, learner.cost))
    if not learners:
        raise UserError(f"No learner suits a {kind} task. `workbench plugins` shows what is loaded.")
    # A cheap one first, so that a model exists early. Then the user's own, so that time cannot run out on them.
    own = _own(catalogue, "learner", learners, options.learners)
    rest = sorted(learners[1:], key=lambda learner: learner.name not in own)
    combiners = usable("combiner", options.combiners)
    pinned: dict[int, PinnedMember] = {}
    for member in options.members:
        if options.learners and member["learner"] not in options.learners:
            raise UserError(f"A pinned member uses {member['learner']!r}, which --learners leaves out.")
        (learner,) = usable("learner", [str(member["learner"])])
        settings = {name: value for name, value in member.items() if name != "learner"}
        pin = PinnedMember(learner, _on_own_columns(learner, settings))
        pinned[_number_for(pin, earlier, pinned)] = pin
    subsets, fixed = _checked_subsets(options.subsets, problem, combiners), _fixed(catalogue, options)
    learners, own_combiners = [learners[0], *rest], _own(catalogue, "combiner", combiners, options.combiners)
    selected = SelectedPlugins(learners, combiners, views, fixed, pinned, subsets, own, own_combiners, unconstrained)
    return selected, left_out


def check_settings(context: SearchContext) -> None:
    """Try the user's fixed settings on a few rows, so that a mistake in them stops the search at once."""
    selected = context.selected
    records: list[Learner | Combiner] = [*selected.learners, *selected.combiners]
    cases = [(record, selected.fixed[record.name]) for record in records if record.name in selected.fixed]
    cases += [(pin.learner, selected.fixed_for(pin.learner.name, number)) for number, pin in selected.pinned.items()]
    for record, fixed in cases:
        try:
            context.submit(_try, selected, record, fixed, timeout=TRIAL_SECONDS).result()
        except JobError as error:
            raise UserError(f"The settings for {record.name!r} do not work. {error}") from None


def _own(catalogue: Catalogue, role: str, records: Sequence[Any], named: Sequence[str]) -> list[str]:
    return [one.name for one in records if named or not is_bundled(catalogue.source_of(role, one.name))]


def _number_for(pin: PinnedMember, earlier: EarlierMembers, taken: Collection[int]) -> int:
    """That of a member which has the pin's settings already, or else the next that is free."""

    def is_it(recipe: Recipe | None) -> bool:
        if recipe is None or recipe.learner != pin.learner.name:
            return False
        return all(repr(recipe.settings.get(name)) == repr(value) for name, value in pin.settings.items())

    numbers = chain(
        (one for one in sorted(earlier) if is_it(earlier[one])), (one for one in count() if one not in earlier)
    )
    return next(number for number in numbers if number not in taken)


def _unweighted(records: Sequence[Learner | Combiner], task: Task, executor: Executor) -> list[str]:
    """Those whose `fit` has no place for weights. One that cannot even be built fails later, in its own turn."""
    jobs = {one.name: executor.submit(_takes_weights, one, task, timeout=BUILD_SECONDS) for one in records}
    return [name for name, job in jobs.items() if not job.exception() and not job.result()]


def _takes_weights(record: Learner | Combiner, task: Task) -> bool:
    settings = propose_for(record, task, 0, 0).settings
    return arguments.names(last_step(build_with(record.build, settings, task)).fit, "sample_weight")


def _try(problem: Problem, selected: SelectedPlugins, record: Learner | Combiner, fixed: Settings) -> None:
    settings = propose_for(record, problem.task, 0, 0, fixed=fixed).settings
    build_with(record.build, settings, problem.task)
    if isinstance(record, Learner):
        view = view_of(record, settings)
        # With the extremes, since an objective may refuse a zero or a negative target.
        rows = np.union1d(stratified_sample(problem.y, TRIAL_ROWS), [problem.y.argmin(), problem.y.argmax()])
        fitter = Fitter(problem, record, selected.views, Recipe(record.name, settings, view, 0))
        try:
            fitter.fit(0, rows, deadline=0)
        except Exception as error:
            # Other faults may come only from having so few rows.
            if isinstance(error, UserError) or "parameter" in describe(error).lower():
                raise


def _fixed(catalogue: Catalogue, options: Options) -> dict[str, Settings]:
    known = catalogue.of_kind("combiner") | catalogue.of_kind("learner")
    for name in options.settings:
        if name not in known:
            raise unknown_name("learner or combiner", name, known, "`settings`")
    return {name: _on_own_columns(known[name], settings) for name, settings in options.settings.items()}


def _on_own_columns(record: Learner | Combiner, settings: Settings) -> Settings:
    """A table of values may go by column name, and columns that other views derive would escape it."""
    tables = [name for name, value in settings.items() if isinstance(value, dict)]
    if not tables or not isinstance(record, Learner):
        return settings
    if settings.get("view", record.views[0]) != record.views[0]:
        raise UserError(f"With {tables[0]!r} set, {record.name!r} can use only the view {record.views[0]!r}.")
    return {**settings, "view": record.views[0]}


def _checked_subsets(
    subsets: Sequence[Sequence[str]], problem: Problem, combiners: Sequence[Combiner]
) -> list[list[str]]:
    if subsets and not any(combiner.column_subsets for combiner in combiners):
        raise UserError("--subset needs a combiner of members on column subsets, and none is in use for this task.")
    for subset in subsets:
        if not subset:
            raise UserError("--subset takes the names of one or more columns.")
        for column in subset:
            if column not in problem.table:
                raise unknown_name("feature", column, problem.table.columns)
    return [list(dict.fromkeys(subset)) for subset in subsets]
