"""From the targets' blends to the one saved model, and what its summary says."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from workbench import migrations
from workbench.api.aliases import Json
from workbench.data.posing.decision import Decision
from workbench.data.posing.joint import JointProblem
from workbench.data.posing.problem import Problem
from workbench.data.posing.several import Constant
from workbench.exchange.several import label_counts, label_scores
from workbench.fitting.joint import fit_of, kind_of, refit_joint
from workbench.fitting.member import Member
from workbench.fitting.refit import refit_seconds
from workbench.grow.budget import SHORTEST_CAP
from workbench.grow.refits import refit_limits, share_refits
from workbench.model.decision import held_out_decisions
from workbench.model.folder import write_several
from workbench.model.reference import Reference, reference_for, reference_like, reference_of
from workbench.model.scoring import tuned_score
from workbench.model.several import SeveralModel
from workbench.report.targets import fit_title
from workbench.several.fits import fits_of
from workbench.several.run import SeveralRun, TargetRun
from workbench.steps.composing import Choice
from workbench.steps.results import check_promises
from workbench.steps.saving import SavedModel, commit, finish_model, write_summary
from workbench.steps.validation import in_words, time_column
from workbench.store.events import read_events
from workbench.store.folder import TARGETS
from workbench.store.record import Result

OWN_REFERENCES = 2000  # targets times columns, beyond which one background for reasons serves all targets


@dataclass(frozen=True)
class SavedModels:
    model: SeveralModel
    choices: Mapping[str, Choice]
    summary: Json


def save_models(
    choices: Mapping[str, Choice], run: SeveralRun, command: str, flattery: Mapping[str, float] | None = None
) -> SavedModels:
    """As `save_model`. Each target's validation score is known to be too good by at least its `flattery`."""
    run.phase("blending")
    summarise = _reference_job(run)
    _refit_joint_members(choices, run)
    results: dict[str, Result] = {}

    def finish(target: TargetRun) -> SavedModel:
        choice = choices[target.name]
        blend = choice.ensemble.blend
        measuring = target.context.submit(_measures, blend.predictions, blend.rule)
        saved, results[target.name] = finish_model(
            choice, target, command, (flattery or {}).get(target.name, 0.0), summarise
        )
        saved.summary.update(check_promises(saved, target), gain=None, label_counts=None)
        with target.warn_on_failure("Its gain over a constant guess could not be measured."):
            perfect, counts = measuring.result()
            saved.summary.update(gain=_gain(saved.summary, perfect), label_counts=counts)
        saved.summary["trained"] = dict(
            Counter(kind_of(one.member) for one in choice.among.pool.outcomes if one.member)
        )
        return saved

    saved = run.each_or_constant(finish)
    parts: dict[str, Any] = {one.name: one for one in run.constants} | {name: one.model for name, one in saved.items()}
    model = SeveralModel.of([parts[name] for name in run.several.names])
    unscored: dict[str, Any] = dict.fromkeys(["validation_score", "expected_score", "baseline_score"])

    def write(folder: Path) -> None:
        write_several(model, folder)
        Result(members={}, compositions=[], greater_is_better=True, command=command, **unscored).save(folder)
        for name, result in results.items():
            result.save(folder / TARGETS / str(model.names.index(name) + 1))

    commit(write, run)
    run.pass_on_warnings()
    entries = {one.name: _of_constant(one) for one in run.constants} | {
        name: one.summary for name, one in saved.items()
    }
    summary = _summary([entries[name] for name in model.names], run) | {"command": command}
    write_summary(summary, run)
    _announce_model(choices, run)
    return SavedModels(model, choices, summary)


def _reference_job(run: SeveralRun) -> Callable[..., Reference]:
    if len(run.targets) * run.context.problem.task.n_columns > OWN_REFERENCES:
        with run.warn_on_failure("The targets could not share what they keep of the training rows."):
            order_by = time_column(run.setup.dataset, run.options)
            return partial(reference_like, run.context.submit(_shared_reference, order_by).result())
    return reference_for


def _shared_reference(problem: JointProblem, order_by: str | None) -> Reference:
    """A worker's job. The true targets stand in for predictions, in choosing the background."""
    outputs = np.where(np.isnan(problem.matrix), np.nanmean(problem.matrix, axis=0), problem.matrix)
    return reference_of(problem.table, 1.0, np.arange(len(outputs)), outputs, order_by, problem.structure.groups)


def _refit_joint_members(choices: Mapping[str, Choice], run: SeveralRun) -> None:
    """After a holdout or in time order, each joint fit that any target uses learns once more, from all rows."""
    context, budget = run.context, run.budget
    pools = {target.name: target.pool for target in run.targets}

    def needs_refit(target: str, member: Member) -> bool:
        is_due = member.readout and refit_seconds(context.problem, member)
        return bool(is_due) and not pools[target].refits(member.name)

    due = {name: [one for one in choices[name].ensemble.members if needs_refit(name, one)] for name in pools}
    fits = {fit_of(fit.member): fit for fit in sorted(fits_of(due), key=lambda fit: -len(fit.uses))}
    usual = {key: refit_seconds(context.problem, fit.member) for key, fit in fits.items()}
    room = max(budget.left() - budget.explaining, SHORTEST_CAP) if budget.is_timed else math.inf
    granted = share_refits(usual, room, context.executor.slots, may_skip=not context.problem.is_ordered)
    jobs = {}
    for key, seconds in granted.items() if not budget.stop_requested.is_set() else []:
        member = fits[key].member
        learner = context.catalogue.of_kind("learner")[member.recipe.learner]
        offer, cap = refit_limits(context, member, seconds)
        jobs[key] = context.submit(refit_joint, learner, context.selected.views, member, offer, timeout=cap)
    for key, fit in fits.items():
        if key not in jobs:
            remedy = "`workbench blend RUN` makes a new run that does"
            run.warn(f"There was no time to refit {fit.name} on all rows. {remedy}.")
            continue
        with run.warn_on_failure(f"{fit.name} could not be refitted on all rows, so it stays as validated."):
            for target, member in fit.uses:
                pools[target].add_refit(member.name, jobs[key].result())


def _announce_model(choices: Mapping[str, Choice], run: SeveralRun) -> None:
    """With any fits that it has from another run. A fit's weight is its mean share of the targets' blends."""
    finished = (one for one in read_events(run.folder) if one["event"] == "fit" and one["status"] == "finished")
    announced = {fit_title(one["name"], one["target"]) for one in finished}
    weights = {}
    for fit in fits_of({name: choice.among.pool.members.values() for name, choice in choices.items()}):
        if fit.title not in announced:
            run.announce_fit(fit.outcome, fit.target, fit)
        if share := sum(choices[target].ensemble.weights.get(member.name, 0.0) for target, member in fit.uses):
            weights[fit.title] = share / len(choices)
    run.events.emit("model", weights=weights, blend={}, front=[])


def _measures(problem: Problem, predictions: np.ndarray, rule: Decision) -> tuple[float, Json | None]:
    """A worker's job: a perfect model's score, and how a label's decisions fall on rows that did not tune them."""
    truth = problem.truth
    try:
        perfect = tuned_score(truth, problem.head.perfect_outputs(truth.y))
    except Exception:  # a plugin's metric may refuse certainty
        perfect = math.nan
    if problem.head.positive is None:
        return perfect, None
    rows, decided = held_out_decisions(problem, predictions, rule)
    return perfect, label_counts(truth.y[rows], decided, truth[rows].weights)


def _gain(summary: Json, perfect: float) -> float | None:
    """The share of the way from a constant guess's score to a perfect one."""
    way = perfect - summary["baseline_score"]
    gain = (summary["expected_score"] - summary["baseline_score"]) / way if way else math.nan
    return gain + 0.0 if math.isfinite(gain) else None


def _of_constant(constant: Constant) -> Json:
    unknown = dict.fromkeys(["metric", "expected_score", "standard_error", "baseline_score", "gain"])
    return {"target": constant.name, "task": "constant", **unknown, "reason": constant.reason}


def _summary(entries: list[Json], run: SeveralRun) -> Json:
    problem = run.context.problem
    learnt = [one for one in entries if one["task"] != "constant"]
    gains = [one["gain"] for one in learnt if one["gain"] is not None]
    counts = [counts for one in learnt if (counts := one.pop("label_counts"))]
    for entry in learnt:
        for key in ("format", "command", "mlflow", "submission", "busy_seconds", "front", "drift"):
            del entry[key]
    return {
        "format": migrations.FORMAT,
        "target": run.setup.dataset.target.name,
        "task": run.setup.dataset.target.kind,
        "targets": entries,
        "mean_gain": float(np.mean(gains)) if gains else None,
        **label_scores(counts),
        "rows": problem.task.n_rows,
        "columns": problem.task.n_columns,
        "splits": len(problem.splits),
        "validation": in_words(problem, run.setup.dataset, run.options),
        "busy_seconds": run.context.executor.busy_seconds,
        "trained": dict(sum((Counter(one["trained"]) for one in learnt), Counter[str]())),
        "failures": {name: reason for one in learnt for name, reason in one["failures"].items()},
        "importances": {},
        "importance_rows": 0,
        "evaluation": None,
        "submission": None,
        "drift": [],
        "mlflow": dict.fromkeys(["tracking_uri", "run_id", "url"]),
    }
