"""Taking up a saved run: its options, its problem, its members and its ensemble."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from workbench.api.errors import UserError
from workbench.compose.ensemble import Ensemble, composed_again
from workbench.fitting.context import number_of
from workbench.fitting.member import Member, Outcome
from workbench.fitting.proposal import Proposal
from workbench.grow.state import PoolState
from workbench.options.config import overlaid
from workbench.options.search import FILES, Options
from workbench.runs.run import Run
from workbench.steps.inputs import inputs_of, load_plugins
from workbench.steps.problem import Setup, pose_problem
from workbench.store.files import read_json
from workbench.store.folder import SUMMARY
from workbench.store.pool import Pool
from workbench.workers.executor import Executor

NEVER_INHERITED = ("out", "resume", "scheduler", "jobs", "plugins")


def reopen(folder: Path, given: Mapping[str, Any], executor: Executor) -> tuple[Setup, Pool, Ensemble]:
    """A finished run, as it stood when its model was chosen."""
    pool = Pool(folder)
    options = inherited_options(pool, given, without=[*FILES, "submit", "time"])
    setup = pose_problem(inputs_of(pool.dataset(), *load_plugins(options, executor, pool.plugins())), pool.splits())
    summary, members = Run(folder).summary, pool_state_of(setup, stored_outcomes(pool)).members
    if any(one["name"] not in members for one in summary["members"]):
        raise UserError(f"The pool in {folder} lacks members of its model. Finish its search with --resume.")
    return setup, pool, composed_again(setup.context, members, summary)


def inherited_options(pool: Pool, given: Mapping[str, Any], without: Collection[str] = ()) -> Options:
    """The given options, over those that the run was made with."""
    known = Options.declarations().keys() - {*NEVER_INHERITED, *without}
    stored = {name: value for name, value in pool.details["options"].items() if name in known}
    return Options.of(overlaid(stored | {"metric": pool.details["metric"]}, given))


def stored_outcomes(pool: Pool) -> list[Outcome]:
    """Every finished member, in the order of their numbers. One that was evicted has no predictions."""
    outcomes = []
    for saved in sorted(pool.members(), key=lambda saved: number_of(saved["name"])):
        member = Member.from_details(saved, np.empty(0))
        predictions = pool.array(member.name)
        if predictions is not None and (member.is_outside or pool.fold_model_files(member.name)):
            member = replace(member, predictions=predictions)
        proposal = Proposal.from_details(saved)
        outcomes.append(Outcome(member.name, member.recipe.learner, "finished", member.fit_seconds, proposal, member))
    return outcomes


def pool_state_of(setup: Setup, outcomes: list[Outcome]) -> PoolState:
    """Members of learners that --learners leaves out stay in the pool, unused."""
    members, allowed = [one.member for one in outcomes if one.member], setup.options.learners
    unusable = [
        one.name
        for one in members
        if not one.predictions.size or (allowed and one.recipe.learner not in allowed and not one.is_outside)
    ]
    for recipe in (one.recipe for one in members if one.name not in unusable and not one.is_outside):
        for kind, name in (("learner", recipe.learner), ("view", recipe.view)):
            if (kind, name) not in setup.context.catalogue.entries:
                raise UserError(f"The run has members that need the {kind} {name!r}. Install its plugin.")
    return PoolState.of(setup.context.problem, outcomes, unusable)


def source_of(pool: Pool) -> dict[str, Any]:
    """How a new run names one that it comes from."""
    run_id = read_json(pool.run / SUMMARY)["mlflow"]["run_id"] if (pool.run / SUMMARY).exists() else None
    return {"folder": str(pool.run.absolute()), "run_id": run_id}
