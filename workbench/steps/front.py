"""Saving the composition study, announcing its front, and what the summary says of that."""

import shutil
from typing import Any

from workbench.compose.choice import cheap_point
from workbench.compose.front import front_of
from workbench.compose.trials import directions_of, saved_trials
from workbench.fitting.proposal import quiet_optuna
from workbench.steps.active_run import ActiveRun
from workbench.steps.composing import Choice
from workbench.store.files import write_json
from workbench.store.folder import COMPOSITIONS, STUDY
from workbench.store.study import write_study

NO_STUDY = {"trials": 0, "cheap": None}


def announce_front(choice: Choice, run: ActiveRun) -> list[str]:
    """It saves every composition, and returns the names of those on the front."""
    study, source = choice.among.study, choice.among.source
    points = {one.name: study.details(one) for one in study.compositions}
    points |= {one["name"]: one for one in source.compositions()} if source else {}
    write_json(run.folder / COMPOSITIONS, list(points.values()))
    sense = run.context.problem.task.metric.greater_is_better
    front = [one["name"] for one in front_of(list(points.values()), sense)]
    for name in dict.fromkeys([*(one.name for one in [*choice.ensemble.compositions, *study.winners()]), *front]):
        run.events.emit("composition", **points[name], on_front=name in front)
    return front


def save_study(choice: Choice, run: ActiveRun) -> dict[str, Any]:
    """What the summary says of the front."""
    study, source, problem = choice.among.study, choice.among.source, run.context.problem
    if source and (source.run / STUDY).exists():
        shutil.copyfile(source.run / STUDY, run.folder / STUDY)
    if not study.trials:
        return NO_STUDY
    directions = directions_of([], problem.task.metric.greater_is_better)
    with quiet_optuna():
        write_study(run.folder / STUDY, saved_trials(study, directions), directions)
    cheap = None
    if found := cheap_point(problem, study):
        details = study.details(found)
        cheap = {key: details[key] for key in ("name", "validation_score", "latency_ms")} | {
            "members": [*found.weights]
        }
    return {"trials": len(study.trials), "cheap": cheap}
