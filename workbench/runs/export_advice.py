"""What to run when an export is refused."""

import os
from collections.abc import Sequence
from pathlib import Path

from workbench.api import shell
from workbench.api.errors import listed
from workbench.migrations import PRECISE_FORMAT
from workbench.model.graph import CompositionNode, MemberNode
from workbench.model.model import Model
from workbench.runs.opening import Location
from workbench.runs.reopen import stored_outcomes
from workbench.store.folder import POOL, unused_beside
from workbench.store.pool import Pool
from workbench.store.record import Result
from workbench.store.several import SeveralPool
from workbench.workers.discovery import Discovery
from workbench.workers.start import start_workers

ONLY_A_MODEL = "That takes the run's own folder: export from there, and you are given the commands."


def for_stored_rows(holders: Sequence[MemberNode], run: Location, file: Path) -> str:
    names = dict.fromkeys(member.name for member in holders)  # several targets may share one
    lines = [
        f"The file would hold training rows, in {listed(names)}. Nothing was written.",
        *_without_rows(holders, run, file),
        "Or, if whoever gets the file may see those rows:",
        f"  {_export(run, file)} --stored-rows allow",
    ]
    return "\n".join(lines)


def for_part(part: MemberNode | CompositionNode, model: Model, run: Location) -> str:
    opening = "Nothing was written. A plugin of your own can say how it exports, in a method `to_onnx`."
    if not _has_pool(run):
        return f"{opening} Or make a model without it. {ONLY_A_MODEL}"
    if isinstance(part, MemberNode):
        flag = "--learners"
        others = {one.learner for one in model.graph.members} - {part.learner}
    else:
        flag = "--combiners"
        others = {"weights", *(one.combiner for one in model.graph.compositions)} - {part.combiner}
    ways = []
    if Pool(Path(run)).record.format < PRECISE_FORMAT:
        ways.append(f"{_command('refit', run, 'DATA')}  # trains it again, in a format that predicts more precisely")
    if others:
        ways.append(f"{_command('blend', run, flag, ','.join(sorted(others)))}  # leaves it out")
    ways.append(f"{_command('distill', run)}  # imitates the whole model")
    return "\n  ".join([f"{opening} Or make another run by one of these, and export that:", *ways])


def for_size(run: Location) -> str:
    if not _has_pool(run):
        return f"Make it smaller, by distilling it. {ONLY_A_MODEL}"
    return f"Make it smaller: {_command('distill', run)}"


def search_without(columns: Sequence[str], model: Model, run: Location) -> str:
    command = _search_of(run, model)
    if _is_untracked(run) and " --no-tracking" not in command:
        command += " --no-tracking"
    return f"{command} --drop {shell.quote(','.join(columns))}"


def _without_rows(holders: Sequence[MemberNode], run: Location, file: Path) -> list[str]:
    if not _has_pool(run):
        return [f"A model can be made without such members. {ONLY_A_MODEL}"]
    pool = Pool(Path(run))
    out = str(unused_beside(Path(run), "no-rows"))
    declared = _learners_that_store_rows(pool)
    undeclared = {member.learner for member in holders} - declared
    pools = SeveralPool(pool.run).of_targets().values() if pool.record.has_several_targets else [pool]
    usable = [_usable_learners(one) - declared - undeclared for one in pools]
    if all(usable):
        others = set[str]().union(*usable)
        heading = "Compose the model again without such members, which takes no search, and export that:"
        named = ["--learners", ",".join(sorted(others))] if undeclared else []
        command = _command("blend", run, "--stored-rows", "forbid", *named, "--out", out)
    else:
        heading = "The run has no other kind of member. Train a student, which holds no rows, and export that:"
        command = _command("distill", run, "--out", out)
    return [heading, f"  {command}", f"  {_export(out, file)}"]


def _usable_learners(pool: Pool) -> set[str]:
    return {one.learner for one in stored_outcomes(pool) if one.member and one.member.predictions.size}


def _learners_that_store_rows(pool: Pool) -> set[str]:
    """Among all that the run could use. Its model carries only the plugins of its own members."""
    with start_workers(1) as executor:
        learners = Discovery(executor, pool.plugins()).catalogue().of_kind("learner")
    return {name for name, learner in learners.items() if learner.stores_rows}


def _search_of(run: Location, model: Model) -> str:
    """The command that made this run, or its teacher."""
    teacher = Pool(Path(run)).record.teacher if _has_pool(run) else None
    if teacher:
        return _search_of(teacher, model)
    result = Result.find(Path(run))
    if result and result.command.startswith("workbench search "):
        return result.command.partition(" && ")[0]
    return f"workbench search DATA --target {shell.quote(model.target.name)}"


def _command(action: str, run: Location, *words: str) -> str:
    """One that makes a new run from this one."""
    tracking = ["--no-tracking"] if _is_untracked(run) else []
    return shell.join(["workbench", action, os.fspath(run), *words, *tracking])


def _export(run: Location, file: Path) -> str:
    return shell.join(["workbench", "export", os.fspath(run), "--onnx", str(file)])


def _has_pool(run: Location) -> bool:
    return Path(run, POOL).is_dir()


def _is_untracked(run: Location) -> bool:
    return _has_pool(run) and Pool(Path(run)).record.options.get("tracking") is False
