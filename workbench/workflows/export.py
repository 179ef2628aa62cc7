"""A run's folds and out-of-fold predictions as plain files, in the form that `blend --add` reads."""

from pathlib import Path

import numpy as np

from workbench.api.errors import UserError
from workbench.model.scoring import to_user_scale
from workbench.store.files import committing
from workbench.workers.executor import Executor
from workbench.workflows.outside import FOLD, fold_numbers, row_keys
from workbench.workflows.reopen import reopen, stored_ensemble, stored_outcomes

FOLDS = "folds.csv"
WHOLE = "model"


def export(run: Path, out: Path, executor: Executor, *, has_all: bool = False) -> list[str]:
    """The names of the files. Unless `has_all`, only the model and its members get one."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} already exists, and is never overwritten. Choose another -o.")
    setup, pool = reopen(run, executor)
    problem, target, ensemble = setup.bench.problem, setup.dataset.target, stored_ensemble(setup, pool)
    members = [one.member for one in stored_outcomes(pool) if one.member] if has_all else ensemble.members
    predictions = {one.name: one.predictions for one in members if one.predictions.size}
    folds = row_keys(setup.dataset).assign(**{FOLD: fold_numbers(problem)})

    def columns(values: np.ndarray) -> dict[str, np.ndarray]:
        if not target.classes:
            return {"prediction": to_user_scale(problem.task.metric.log_target, values[:, 0])}
        return {f"proba_{label}": values[:, target.classes.index(label)] for label in target.labels}

    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with committing(out.absolute()) as draft:
            (draft / "oof").mkdir(parents=True)
            folds.to_csv(draft / FOLDS, index=False)
            for name, values in (predictions | {WHOLE: ensemble.blend.predictions}).items():
                folds.iloc[problem.scored].assign(**columns(values)).to_csv(draft / "oof" / f"{name}.csv", index=False)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}.") from None
    return [FOLDS, *(f"oof/{name}.csv" for name in (WHOLE, *predictions))]
