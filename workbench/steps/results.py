"""From the saved model to all that describes it: the expected score, importances, the summary and the report."""

import math
from concurrent.futures import Future
from typing import Any

import numpy as np

from workbench.compose.cost import Limit
from workbench.compose.expectation import Expectation, expected_score
from workbench.explain.findings import Findings, discard
from workbench.explain.measure import measure, summary_of
from workbench.explain.sampling import QUICK
from workbench.grow.budget import shuffling_seconds
from workbench.model.model import Model
from workbench.report.page import write_page
from workbench.report.wording import DOUBTS
from workbench.steps.active_run import ActiveRun
from workbench.steps.composing import Choice
from workbench.steps.front import NO_STUDY, save_study
from workbench.steps.saving import SavedModel
from workbench.steps.summary import summarise
from workbench.store.files import write_json
from workbench.store.folder import SUBMISSION, SUMMARY
from workbench.store.pool import FOR_TEST

MOST_CANDIDATES = 100  # members, or compositions, for the expected score to choose among again
ROUNDING = 1.001  # so that the model is within its own cost


def assess_model(saved: SavedModel, run: ActiveRun, flattery: float = 0.0) -> dict[str, Any]:
    """The run's summary. The validation score is known to be too good by at least `flattery`."""
    ensemble, expecting = saved.choice.ensemble, _expect(saved.choice, run, flattery)
    done = _do_final_tasks(saved.model, run) | saved.measured
    done["front"] = NO_STUDY
    with run.warn_on_failure("The composition study could not be saved."):
        done["front"] = save_study(saved.choice, run)
    run.phase("explaining")
    found = summary_of(Findings())
    with run.warn_on_failure("The model could not be explained. `workbench report` tries again."):
        discard(run.folder)
        budget, slots = run.budget, run.context.executor.slots
        seconds = budget.for_explaining(shuffling_seconds(run.context.problem, ensemble.members, slots, budget.seconds))
        findings = measure(run.context, run.setup.dataset, run.options, run.pool, ensemble, QUICK, seconds)
        findings.save(run.folder)
        found = summary_of(findings)
    expectation = Expectation(ensemble.blend.score, math.nan)
    with run.warn_on_failure("The expected score is only the validation score, which flatters."):
        expectation = expecting.result()
    if expectation.evidence in DOUBTS:
        run.warn(DOUBTS[expectation.evidence])
    return summarise(run.setup, saved.choice, expectation) | found | done | {"mlflow": run.mlflow_address()}


def write_results(summary: dict[str, Any], run: ActiveRun, *, has_report: bool = True) -> None:
    """The report is drawn from the summary, which then gets the report's time and warnings too."""

    def write_summary() -> None:
        write_json(run.folder / SUMMARY, summary | {"seconds": run.budget.elapsed(), "warnings": run.warnings})

    write_summary()
    if has_report:
        with run.warn_on_failure("The report could not be written. `workbench report` tries again."):
            write_page(run.folder, run.budget.for_drawing())
        write_summary()


def _expect(choice: Choice, run: ActiveRun, flattery: float) -> Future[Expectation]:
    ensemble, pool, study = choice.ensemble, choice.among.pool, choice.among.study
    cost = study.serving.judged
    most = ROUNDING * cost.of(ensemble.weights)
    others = [one for one in pool.members.values() if one.name not in ensemble.weights and cost.of([one.name]) <= most]
    candidates = [*ensemble.members, *sorted(others, key=lambda member: member.loss)[:MOST_CANDIDATES]]
    members, used = np.stack([member.predictions for member in candidates]), range(len(ensemble.members))
    limit = Limit(cost.among([member.name for member in candidates]), most)
    rivals = sorted((one for one in study.compositions if cost.of(one.weights) <= most), key=lambda one: one.loss)
    compositions = [one.predictions for one in rivals[:MOST_CANDIDATES]]
    arguments = ensemble.blend, pool.best_member(), members, used, limit, compositions, run.setup.dataset.selection
    return run.context.submit(expected_score, *arguments, flattery)


def _do_final_tasks(model: Model, run: ActiveRun) -> dict[str, Any]:
    tasks, found = run.setup.final_tasks, dict[str, Any](evaluation=None, submission=None, drift=[])
    if tasks.test_set:
        with run.warn_on_failure(f"The model could not be scored on {tasks.test_set.name}."):
            found["evaluation"] = tasks.test_set.score(model)
    if tasks.submission:
        with run.warn_on_failure("The submission could not be written. Try `workbench predict --like`."):
            outside = {name: one for name in model.graph.outside if (one := run.pool.array(name, FOR_TEST)) is not None}
            for message in tasks.submission.write(model, outside, run.folder / SUBMISSION):
                run.warn(message)
            run.events.emit("artifacts", files=[SUBMISSION], scores={})
            found["submission"] = SUBMISSION
    with run.warn_on_failure("Drift could not be measured. Try `workbench drift`."):
        found["drift"] = tasks.drift(model)
    return found
