"""Taking up a saved run: its options, its problem, its members and its ensemble."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from workbench.api.errors import UserError, listed, warn
from workbench.compose.ensemble import Ensemble, composed_again
from workbench.exchange.final_tasks import FurtherFiles
from workbench.fitting.context import number_of
from workbench.fitting.member import Member, Outcome
from workbench.fitting.proposal import Proposal
from workbench.grow.state import PoolState
from workbench.model.folder import in_folder, read_manifest
from workbench.model.scoring import Rule
from workbench.options.config import overlaid, with_config
from workbench.options.search import FILES, Options
from workbench.runs.job_warnings import raise_warnings
from workbench.runs.run import Run
from workbench.steps.inputs import Inputs, inputs_of, load_plugins
from workbench.steps.problem import Setup, pose_problem
from workbench.store.damage import UNREADABLE
from workbench.store.exact import restored
from workbench.store.files import read_json
from workbench.store.folder import MODEL, SUMMARY
from workbench.store.pool import Pool
from workbench.workers.executor import Executor

NEVER_INHERITED = ("out", "resume", "scheduler", "jobs", "plugins")


def reopen(folder: Path, given: Mapping[str, Any], executor: Executor) -> tuple[Setup, Pool, Ensemble]:
    """A finished run, as it stood when its model was chosen."""
    pool = Pool(folder)
    options = inherited_options(pool, given, without=[*FILES, "submit", "time"])
    options, discovery = load_plugins(options, executor, pool.plugins())
    setup = pose_problem(inputs_of(pool.dataset(), options, discovery, FurtherFiles.read(options)), pool.splits())
    ensemble, notes = ensemble_of(setup, pool)
    return replace(setup, dataset=replace(setup.dataset, warnings=notes)), pool, ensemble


def ensemble_of(setup: Setup, pool: Pool) -> tuple[Ensemble, list[str]]:
    """That of the pool's run, and the warnings that were given about any damage."""
    folder = pool.run
    summary, members = Run(folder).summary, pool_state_of(setup, stored_outcomes(pool)).members
    notes = pool.damage_warnings()
    if lacking := [one["name"] for one in summary["members"] if one["name"] not in members]:
        notes.append(
            f"The pool in {folder} lacks {listed(lacking)}, so what is measured now is the model without that."
        )
    if len(lacking) == len(summary["members"]):
        raise UserError(" ".join([*notes[:-1], f"The pool in {folder} lacks its model's members. Go on by --resume."]))
    for message in notes:
        warn(message)
    ensemble = composed_again(setup.context, members, summary)
    # What is reported must be of the rule that the model predicts with, however one would be tuned today.
    rule = Rule(**read_manifest(in_folder(folder / MODEL), folder)["rule"])
    return replace(ensemble, blend=replace(ensemble.blend, rule=rule)), notes


def inherited_options(pool: Pool, given: Mapping[str, Any], without: Collection[str] = ()) -> Options:
    """The given options, over those that the run was made with."""
    known = Options.declarations().keys() - {*NEVER_INHERITED, *without}
    stored = {name: value for name, value in restored(pool.details["options"]).items() if name in known}
    return Options.of(overlaid(stored | {"metric": pool.details["metric"]}, given))


def with_tracking(given: Mapping[str, Any], sources: Sequence[Pool]) -> dict[str, Any]:
    """What is made from a run that was kept from MLflow is kept from it too, and so is any run of such a project."""
    wishes = [with_config({}), *(pool.details["options"] for pool in sources)]
    is_tracked = all(options.get("tracking", True) for options in wishes)
    return overlaid({"tracking": is_tracked}, given)


def flags_given(options: Options, given: Mapping[str, Any]) -> str:
    """For the command that repeats a run which took its other options from an earlier one."""
    return options.as_flags(["tracking", *(name for name, value in given.items() if value is not None)])


def as_before(inputs: Inputs, given: Mapping[str, Any]) -> Inputs:
    """What was taken over from an earlier run was not asked for now."""

    def reason(option: str, text: str) -> str:
        return "as in the earlier run" if text == "as asked" and given.get(option) is None else text

    reasons = {option: reason(option, text) for option, text in inputs.dataset.reasons.items()}
    dataset = replace(inputs.dataset, reasons=reasons)
    return replace(inputs, dataset=dataset, why_metric=reason("metric", inputs.why_metric))


def stored_outcomes(pool: Pool) -> list[Outcome]:
    """Every finished member, in the order of their numbers. One that is evicted or damaged has no predictions."""
    outcomes, splits = [], len(pool.splits()) * (pool.details["command"] != "compare")  # which keeps no fold models
    for saved in sorted(map(restored, pool.members()), key=lambda saved: number_of(saved["name"])):
        member = Member.from_details(saved, np.empty(0))
        is_usable = bool(splits) and pool.is_usable(saved, 0 if member.is_outside else splits)
        if is_usable and (predictions := pool.array(member.name)) is not None:
            member = replace(member, predictions=predictions)
        proposal = Proposal.from_details(saved)
        outcomes.append(Outcome(member.name, member.recipe.learner, "finished", member.fit_seconds, proposal, member))
    return outcomes


def pool_state_of(setup: Setup, outcomes: Sequence[Outcome]) -> PoolState:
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


def warn_of_news(run: Run, source: Path) -> Run:
    """For Python's callers: the new run's warnings, less those that they have had from its source."""
    raise_warnings(run.folder, known=Pool(source).details.get("warnings", []))
    return run


def source_of(pool: Pool) -> dict[str, Any]:
    """How a new run names one that it comes from."""
    source: dict[str, Any] = {"folder": str(pool.run.absolute()), "run_id": None}
    with suppress(*UNREADABLE):  # a search that was killed has no summary
        source["run_id"] = read_json(pool.run / SUMMARY)["mlflow"]["run_id"]
    return source
