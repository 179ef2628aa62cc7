"""Shapley values for the report: of the top columns, on held-out rows, by the models that never saw those."""

import time
from collections.abc import Sequence

import numpy as np
import pandas as pd

from workbench.data.problem import Problem
from workbench.data.target import Target
from workbench.explain.findings import Tables
from workbench.explain.held_out import HeldOutModel
from workbench.explain.reasons import explained_outputs
from workbench.explain.sampling import next_size
from workbench.explain.shapley import Shapley
from workbench.model.reference import typical_rows
from workbench.model.scoring import Rule, to_user_scale

COLUMNS = 10
BACKGROUND_ROWS = 12
FIRST_ROWS = 15
OTHERS = "(all others)"


def effect_tables(
    problem: Problem,
    target: Target,
    rule: Rule,
    model: HeldOutModel,
    predictions: np.ndarray,
    columns: Sequence[int],
    rows: int,
    seconds: float,
) -> Tables:
    """A worker's job. `predictions` are for the model's rows, and the columns that are not given count as one."""
    deadline, held_out = time.monotonic() + seconds, problem.scored[model.indices]
    model.load()
    players = np.full(problem.task.n_columns, len(columns))
    players[list(columns)] = np.arange(len(columns))
    shapley = Shapley(
        [lambda table: to_user_scale(problem.task.metric.log_target, model.graph.predict(table))],
        problem.rows_of(typical_rows(problem.table, held_out, predictions, BACKGROUND_ROWS)),
        players,
        steps=0,
    )
    table, outputs, found = problem.rows_of(held_out[:rows]), explained_outputs(target, rule, predictions), []
    done, size = 0, shapley.batch_size if np.isinf(seconds) else FIRST_ROWS
    while (size := min(size, len(table) - done, shapley.batch_size)) > 0:
        before = time.monotonic()
        found.append(np.column_stack(shapley.values(table.iloc[done : done + size], outputs[done : done + size])))
        done, size = done + size, next_size(size, before, deadline, rows)
    values, cells = np.concatenate(found), table.iloc[:done, list(columns)]
    effects, bases = values[:, :-1], values[:, -1]
    dots = [
        pd.DataFrame({"column": name, "effect": effects[:, index], "rank": _ranks(cells[name])})
        for index, name in enumerate(cells)
    ]
    row = np.argsort(np.abs(effects).sum(axis=1))[done * 9 // 10]  # one with plain effects, but not the oddest
    count = effects.shape[1]
    worked = {"column": [*cells, OTHERS][:count], "value": [*(_shown(cells[name], row) for name in cells), ""][:count]}
    of = str(target.classes[outputs[row]]) if target.classes else target.value_names[outputs[row]]
    return {
        "effects": pd.concat(dots),
        "worked_row": pd.DataFrame(worked).assign(effect=effects[row], base=bases[row], of=of),
    }


def _ranks(cells: pd.Series) -> np.ndarray:
    """From 0 to 1, where the values have an order."""
    if cells.dtype.kind not in "fM":
        return np.full(len(cells), np.nan)
    ranks = cells.rank()
    return ((ranks - ranks.min()) / (ranks.max() - ranks.min() or 1)).to_numpy()


def _shown(cells: pd.Series, row: int) -> str:
    """Free text is not passed on."""
    if pd.isna(value := cells.iloc[row]):
        return "(blank)"
    if cells.dtype.kind == "f":
        return f"{value:.6g}"
    return "(text)" if isinstance(cells.dtype, pd.StringDtype) else str(value).removesuffix(" 00:00:00")
