"""Measuring what the model relies on."""

import math
from typing import Any

from workbench.grow.budget import hung_after
from workbench.insight.importance import loss_rises, summarise
from workbench.store.pool import Pool
from workbench.workflows.ensemble import Ensemble
from workbench.workflows.setup import Setup


def explain(setup: Setup, pool: Pool, ensemble: Ensemble, seconds: float) -> dict[str, Any]:
    bench, problem, jobs = setup.bench, setup.bench.problem, []
    seconds /= math.ceil((len(problem.scored_splits) + 1) / bench.executor.slots)
    for fold, split in enumerate(problem.scored_splits):
        graph = ensemble.fold_graph(problem, pool, fold)
        arguments = (bench.shared_problem, graph, ensemble.plugins, problem.scored[split.test], seconds)
        jobs.append(bench.executor.submit(loss_rises, *arguments, timeout=hung_after(problem)))
    found = summarise(list(problem.table), [job.result() for job in jobs])
    return {"importances": found.means, "importance_errors": found.errors, "importance_rows": found.rows}
