"""Measuring all that the report shows, in workers and within the time given."""

import math
from concurrent.futures import Future
from typing import Any

import numpy as np
import pandas as pd

from workbench.api.errors import listed, unknown_name
from workbench.compose.light import prediction_ms
from workbench.insight.effort import setting_importances, tuned_learners
from workbench.insight.errors import error_tables
from workbench.insight.findings import Findings, discard
from workbench.insight.members import diversity_tables, without_each
from workbench.insight.sampling import QUICK, Sizes, sample
from workbench.insight.slices import slice_tables
from workbench.store.pool import Pool
from workbench.workflows import reliance
from workbench.workflows.ensemble import Ensemble
from workbench.workflows.measuring import Measuring
from workbench.workflows.setup import Setup

COMPARED_ROWS = 5  # for each row that is shuffled, which costs far more


def explain(setup: Setup, pool: Pool, ensemble: Ensemble, seconds: float) -> dict[str, Any]:
    """Store the findings, and return the summary's keys for them."""
    discard(pool.run)
    findings = measure(setup, pool, ensemble, setup.options.slice_by, QUICK, seconds)
    findings.save(pool.run)
    return summary_of(findings)


def measure(
    setup: Setup, pool: Pool, ensemble: Ensemble, slice_by: str | None, sizes: Sizes, seconds: float = math.inf
) -> Findings:
    """Jobs are queued by how much they matter, since the last may find no time."""
    work, target, blend = Measuring(setup.bench, seconds), setup.dataset.target, ensemble.blend
    slices = {name: values.take(work.problem.scored) for name, values in _slices(setup, slice_by).items()}
    subjects = reliance.subjects_of(work, pool, ensemble, sizes)
    if outside := subjects[0].graph.outside:
        work.note(f"Importance and dependence do not cover {listed(outside)}, whose predictions were made elsewhere.")
    finding = reliance.find_features(work, ensemble, subjects[0], sizes)

    numbers = setup.dataset.asides["row"].to_numpy()[work.problem.scored]
    work.ask("the errors", work.on_problem(error_tables, target, blend.predictions, blend.rule, numbers))
    if slices:
        work.ask("the scores by slice", work.on_problem(slice_tables, blend.predictions, blend.rule, slices))
    places, members = _sampled(work, ensemble, sizes)
    weights = {one.name: ensemble.weights[one.name] for one in ensemble.members}
    work.ask("diversity", work.on_problem(diversity_tables, places, members, weights))

    features = work.gather("the importances", [finding], needed=1).get(0, [])
    shuffling = reliance.shuffle(work, subjects, features, sizes) if features else []
    if len(weights) > 1:
        work.ask("what is lost without each member", work.on_problem(without_each, places, members, list(weights)))
    if learners := tuned_learners(pool.members()):
        work.ask("which settings mattered", work.submit(setting_importances, learners))
    nodes = [node for node in subjects[0].graph.members if node.parts]
    timing = {node.name: work.on_problem(prediction_ms, ensemble.plugins, node.parts[0]) for node in nodes}
    reliance.trace(work, target, subjects, reliance.rank(work, features, shuffling), sizes)
    _keep_costs(work, timing)
    return work.finish()


def summary_of(findings: Findings) -> dict[str, Any]:
    if "importance" not in findings.tables:
        return {"importances": {}, "importance_errors": {}, "importance_rows": 0}
    columns = findings.tables["importance_by_column"].set_index("column")
    return {
        "importances": columns["importance"].to_dict(),
        "importance_errors": columns["standard_error"].to_dict(),
        "importance_rows": int(findings.tables["importance"]["rows"].iloc[0]),
    }


def _slices(setup: Setup, slice_by: str | None) -> dict[str, pd.Series]:
    """The columns to give scores by, under the names of their tables."""
    table, asides, options = setup.dataset.table, setup.dataset.asides, setup.options
    roles = {"group": options.group_by, "time": options.order_by}
    others = {name: asides[role].rename(name) for role, name in roles.items() if name and role in asides}
    if slice_by is not None and slice_by not in others and slice_by not in table:
        raise unknown_name("column", slice_by, [*others, *table], "the run's features, groups or times")
    period = options.order_by or next((name for name, dtype in table.dtypes.items() if dtype.kind == "M"), None)
    names = {"scores_by_period": period if period != slice_by else None, "scores_by_column": slice_by}
    return {key: others[name] if name in others else table[name] for key, name in names.items() if name is not None}


def _sampled(work: Measuring, ensemble: Ensemble, sizes: Sizes) -> tuple[np.ndarray, np.ndarray]:
    """Some of the scored rows, and the members' predictions for them."""
    scored = len(work.problem.scored)
    places = sample(scored, min(sizes.values // work.problem.task.n_outputs, COMPARED_ROWS * sizes.rows))
    if len(places) < scored:
        work.note(f"The members were compared on a sample: {len(places):,} of {scored:,} held-out rows.")
    return places, np.stack([member.predictions[places] for member in ensemble.members])


def _keep_costs(work: Measuring, timing: dict[str, Future[float]]) -> None:
    names, times = list(timing), work.gather("the members' prediction times", list(timing.values()))
    lines = [(names[place], work.problem.models_a_member * ms) for place, ms in times.items()]
    work.keep({"prediction_cost": pd.DataFrame(lines, columns=["member", "ms_per_1000_rows"])})
