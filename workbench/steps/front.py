"""The points that a run offers: saving and announcing them, their study, and what the summary says of the front."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from workbench.api.aliases import Json
from workbench.compose.choice import cheap_point
from workbench.compose.cost import ModelTiming
from workbench.compose.front import Point, alone_name, best_for_time, front_of, saves_time, signed
from workbench.compose.study import Study
from workbench.compose.trials import directions_of, saved_trials
from workbench.fitting.member import Member
from workbench.fitting.proposal import quiet_optuna
from workbench.model.model import Model
from workbench.steps.active_run import ActiveRun
from workbench.steps.composing import Choice
from workbench.steps.serving import measured_ms
from workbench.store.files import write_json
from workbench.store.folder import COMPOSITIONS, STUDY
from workbench.store.study import write_study

NO_STUDY = {"trials": 0, "cheap": None}


def save_points(choice: Choice, model: Model, run: ActiveRun) -> float:
    """Save every point, and return the model's time for one row, which its own point then has too.

    The finished model is timed, since its parts take longer together than each did alone. The points follow suit.
    """
    points = _points(choice, run.context.problem.task.metric.greater_is_better)
    latency_ms = _estimated_ms(choice, points)
    with run.warn_on_failure("The finished model could not be timed, so its latency is an estimate."):
        measured = _significant(measured_ms(model, run), 3)
        timing = ModelTiming(choice.among.study.serving.reading_ms, latency_ms, measured)
        points = [_retimed(one, timing) for one in points]
        latency_ms = measured
    write_json(run.folder / COMPOSITIONS, points)
    return latency_ms


def announce_front(choice: Choice, run: ActiveRun) -> list[str]:
    """Announce the points that are worth a look, and return the names of those on the front."""
    points = {one["name"]: one for one in run.pool.compositions()}
    sense = run.context.problem.task.metric.greater_is_better
    front = [one["name"] for one in front_of(list(points.values()), sense)]
    notable = [one.name for one in [*choice.ensemble.compositions, *choice.among.study.winners()]]
    for name in dict.fromkeys([*notable, *front]):
        run.events.emit("composition", **points[name], on_front=name in front)
    return front


def save_study(choice: Choice, latency_ms: float, run: ActiveRun) -> dict[str, Any]:
    """Save the study, and return what the summary says of the front. `latency_ms` is the model's."""
    study, source = choice.among.study, choice.among.source
    if source and (source.run / STUDY).exists():
        shutil.copyfile(source.run / STUDY, run.folder / STUDY)
    if not study.trials:
        return NO_STUDY
    points = run.pool.compositions()
    directions = directions_of([], run.context.problem.task.metric.greater_is_better)
    with quiet_optuna():
        trials = saved_trials(study, points, directions)
        write_study(run.folder / STUDY, trials, directions)
    return {"trials": len(trials), "cheap": _cheap(choice, points, latency_ms, run)}


def _points(choice: Choice, greater_is_better: bool) -> list[Point]:
    """The compositions, and the members that are worth taking alone."""
    study, source, pool = choice.among.study, choice.among.source, choice.among.pool
    points: dict[str, Point] = {one.name: study.details(one) for one in study.compositions}
    points |= {one["name"]: one for one in source.compositions()} if source else {}
    if not points:
        return []
    compositions = list(points.values())
    alone = {name: _alone(member, study) for name, member in pool.members.items()}
    further = [] if choice.ensemble.compositions else [alone[choice.ensemble.members[0].name]]
    if not source:  # whose points have its members already
        edge = best_for_time([*compositions, *alone.values()], greater_is_better)
        offered = [alone[pool.best_member().name], *edge]
        further += [one for one in offered if not _is_matched(one, compositions, greater_is_better)]
    for one in further:
        points.setdefault(one["name"], one)
    return list(points.values())


def _alone(member: Member, study: Study) -> Point:
    """A member as a point, which has no combiner."""
    return {
        "name": alone_name(member.name),
        "combiner": None,
        "settings": {},
        "weights": {member.name: 1.0},
        "loss": member.loss,
        "validation_score": member.score,
        "diversity": 0.0,
        "fit_seconds": 0.0,
        "seed": 0,
        "latency_ms": _significant(study.latency_ms([], [member.name]), 2),
        "megabytes": _significant(study.serving.megabytes.of([member.name]), 2),
    }


def _is_matched(point: Point, compositions: Iterable[Point], greater_is_better: bool) -> bool:
    """Whether a composition of the same members scores as well, apart from rounding."""
    score = signed(point, greater_is_better)
    rivals = (one for one in compositions if one["weights"].keys() == point["weights"].keys())
    return any(signed(one, greater_is_better) >= score - 1e-7 * abs(score) for one in rivals)


def _estimated_ms(choice: Choice, points: Sequence[Point]) -> float:
    """A model that is one of the points has that point's time, even if another run has measured it."""
    ensemble = choice.ensemble
    names = [one.name for one in ensemble.compositions] or [alone_name(ensemble.members[0].name)]
    own = next((one.get("latency_ms") for one in points if [one["name"]] == names), None)
    return own or _significant(choice.among.study.latency_ms(ensemble.compositions, ensemble.weights), 2)


def _retimed(point: Point, timing: ModelTiming) -> Point:
    if not point.get("latency_ms"):
        return point
    return {**point, "latency_ms": _significant(timing.corrected(point["latency_ms"]), 3)}


def _cheap(choice: Choice, points: Sequence[Point], latency_ms: float, run: ActiveRun) -> Json | None:
    """Under a limit there is none, since the best that could be had is unknown."""
    if choice.among.study.serving.limits or not points:
        return None
    problem = run.context.problem
    cheap = cheap_point(problem, front_of(points, problem.task.metric.greater_is_better), _predictions(choice))
    if not saves_time(cheap, latency_ms):
        return None
    return {key: cheap[key] for key in ("name", "validation_score", "latency_ms")} | {"members": [*cheap["weights"]]}


def _predictions(choice: Choice) -> Mapping[str, np.ndarray]:
    """The held-out predictions of every point, by its name."""
    alone = {alone_name(name): member.predictions for name, member in choice.among.pool.members.items()}
    return alone | {one.name: one.predictions for one in choice.among.study.compositions}


def _significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
