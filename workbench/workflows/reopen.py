"""Taking up a saved run: its problem, its members and its ensemble."""

from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from workbench.api.errors import UserError
from workbench.fitting.bench import number_of
from workbench.fitting.member import Member, Outcome
from workbench.fitting.proposal import Proposal
from workbench.grow.standing import Standing
from workbench.store.files import read_json
from workbench.store.folder import SUMMARY
from workbench.store.pool import Pool
from workbench.workers.executor import Executor
from workbench.workflows.config import overlaid
from workbench.workflows.discovery import Discovery
from workbench.workflows.ensemble import Ensemble, composed_again
from workbench.workflows.options import Options
from workbench.workflows.run import Run
from workbench.workflows.setup import Setup, pose

ONE_TIME = ("out", "resume", "scheduler", "jobs", "plugins")  # options that a later command does not inherit


def reopen(folder: Path, executor: Executor) -> tuple[Setup, Pool]:
    pool = Pool(folder)
    options, discovery = Options.of(stored_options(pool)), Discovery(executor, pool.plugins())
    return pose(pool.dataset(), options, discovery, executor, pool.splits()), pool


def stored_options(pool: Pool, given: Mapping[str, Any] | None = None, without: Collection[str] = ()) -> dict[str, Any]:
    """The given options, over those that the run was made with."""
    known = {option.name for option in fields(Options)} - {*ONE_TIME, *without}
    stored = {name: value for name, value in pool.details["options"].items() if name in known}
    return overlaid(stored | {"metric": pool.details["metric"]}, given or {})


def stored_outcomes(pool: Pool) -> list[Outcome]:
    """Every finished member, in the order of their numbers. One that was evicted has no predictions."""
    outcomes = []
    for saved in sorted(pool.members(), key=lambda saved: number_of(saved["name"])):
        member = Member.from_details(saved, np.empty(0))
        predictions = pool.array(member.name)
        if predictions is not None and (member.is_outside or pool.part_files(member.name)):
            member = replace(member, predictions=predictions)
        proposal = Proposal.from_details(saved)
        outcomes.append(Outcome(member.name, member.recipe.learner, "finished", member.fit_seconds, proposal, member))
    return outcomes


def standing_of(setup: Setup, outcomes: list[Outcome]) -> Standing:
    """Members of learners that --learners leaves out stay in the pool, unused."""
    members, allowed = [one.member for one in outcomes if one.member], setup.options.learners
    unusable = [
        one.name
        for one in members
        if not one.predictions.size or (allowed and one.recipe.learner not in allowed and not one.is_outside)
    ]
    for recipe in (one.recipe for one in members if one.name not in unusable and not one.is_outside):
        for kind, name in (("learner", recipe.learner), ("view", recipe.view)):
            if (kind, name) not in setup.catalogue.entries:
                raise UserError(f"The run has members that need the {kind} {name!r}. Install its plugin.")
    return Standing.of(setup.bench.problem, outcomes, unusable)


def stored_ensemble(setup: Setup, pool: Pool) -> Ensemble:
    summary, members = Run(pool.run).summary, standing_of(setup, stored_outcomes(pool)).members
    if any(one["name"] not in members for one in summary["members"]):
        raise UserError(f"The pool in {pool.run} lacks members of its model. Finish its search with --resume.")
    return composed_again(setup, members, summary)


def source_of(pool: Pool) -> dict[str, Any]:
    """How a new run names one that it comes from."""
    summary = pool.run / SUMMARY
    return {
        "folder": str(pool.run.absolute()),
        "run_id": read_json(summary)["mlflow"]["run_id"] if summary.exists() else None,
    }
