"""What summary.json holds. docs/runs.md describes each key."""

from collections import Counter
from typing import Any

import numpy as np

from workbench.compose.diversity import diversity
from workbench.compose.expectation import Expectation
from workbench.compose.study import Study
from workbench.fitting.member import Member
from workbench.insight.importance import Importances
from workbench.store.folder import FORMAT
from workbench.workflows.finish import Ensemble, Finisher


def summarise(
    finisher: Finisher, study: Study, ensemble: Ensemble, expectation: Expectation, importances: Importances
) -> dict[str, Any]:
    setup, standing, blend = finisher.setup, finisher.standing, ensemble.blend
    problem, target = setup.bench.problem, setup.dataset.target
    task, weights = problem.task, np.array(list(ensemble.weights.values()))
    predictions = np.stack([member.predictions for member in ensemble.members])
    is_binary = target.kind == "binary"
    return {
        "format": FORMAT,
        "target": target.name,
        "task": target.kind,
        "metric": task.metric.name,
        "greater_is_better": task.metric.greater_is_better,
        "classes": target.labels,
        "positive": target.classes[-1] if is_binary else None,
        "threshold": blend.rule.threshold if is_binary else None,
        "rows": task.n_rows,
        "columns": task.n_columns,
        "splits": len(problem.splits),
        "seconds": finisher.budget.elapsed(),
        "busy_seconds": setup.bench.executor.busy_seconds,
        "expected_score": expectation.score,
        "standard_error": expectation.standard_error,
        "validation_score": blend.score,
        "baseline_score": setup.baseline,
        "best_member": _brief(standing.best_member()),
        "members": [_brief(member) | {"weight": ensemble.weights[member.name]} for member in ensemble.members],
        "choice": blend.choice,
        "combiners": [composition.combiner for composition in ensemble.compositions],
        "compositions": [study.details(one) | {"weight": blend.weights.get(one.name, 0.0)} for one in study.winners()],
        "loss": task.loss,
        "validation_loss": blend.loss,
        "member_loss": float(weights @ [member.loss for member in ensemble.members]),
        "diversity": diversity(task.loss, problem.scored_y, predictions, weights),
        "diversity_weight": setup.options.diversity,
        "importances": importances.means,
        "importance_errors": importances.errors,
        "importance_rows": importances.rows,
        "trained": dict(Counter(outcome.learner for outcome in standing.outcomes if outcome.member)),
        "failures": setup.failures | standing.failures() | study.failures,
        "warnings": finisher.journal.warnings,
    }


def _brief(member: Member) -> dict[str, Any]:
    return {"name": member.name, "learner": member.recipe.learner, "validation_score": member.score}
