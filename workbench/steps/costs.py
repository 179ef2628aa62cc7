"""From --cost to a matrix over the target's classes."""

import os
from typing import Any

import numpy as np
import pandas as pd

from workbench.api.errors import UserError, listed
from workbench.data.cells import TEXT, as_text, is_blank, to_numbers
from workbench.data.files.dialect import Dialect
from workbench.data.files.marks import file_decimal
from workbench.data.files.reading import read_sheet
from workbench.data.names import renamed
from workbench.data.posing.head import Head
from workbench.data.posing.heads import Classes
from workbench.options.checks import OUTCOMES, is_cost_file

LAYOUT = "Its first line names the decisions, and its first column the true labels."


def read_costs(cost: Any) -> Any:
    """A file's costs by true label and then by decision, so that the run never needs the file again."""
    if not is_cost_file(cost):
        return cost
    if not os.path.exists(cost):
        raise UserError(f"--cost takes fn=A,fp=B or a CSV file, and there is no file {cost}.")
    sheet = read_sheet(cost, Dialect(header=1))
    is_filled = ~sheet.cells.apply(is_blank).astype(bool)
    table = sheet.cells.loc[is_filled.any(axis=1), is_filled.any() | (not is_filled.any(axis=None))]
    first, *decisions = table
    labels = as_text(table[first])
    decimal = file_decimal(sheet, decisions)
    if labels.duplicated().any():
        raise UserError(f"{sheet.name} has two rows for {labels[labels.duplicated()].iloc[0]!r}. {LAYOUT}")
    costs = {}
    for name in decisions:
        cells = table[name]
        costs[name] = to_numbers(cells, decimal).mask(is_blank(cells) & (labels == name), 0)
        faulty = labels[~np.isfinite(costs[name])]
        if len(faulty):
            raise UserError(
                f"{sheet.name} has no number for deciding {name!r} when the truth is {faulty.iloc[0]!r}. {LAYOUT}"
            )
    return pd.DataFrame(costs, labels.index).set_axis(labels).to_dict("index")


def cost_matrix(cost: dict[str, Any], target: Head) -> list[list[float]]:
    """The costs by true class and then by decision, both in the order of the classes."""
    if not isinstance(target, Classes):
        raise UserError(f"--cost is for classes, and {target.name!r} holds values. For those, see --quantiles.")
    if all(isinstance(row, dict) for row in cost.values()):
        rows = _in_order(cost, target, "true label")
        matrix = np.array([_in_order(row, target, "decision") for row in rows])
    elif target.positive is not None:
        matrix = np.reshape([cost.get(outcome, 0.0) for outcome in OUTCOMES], (2, 2))
    else:
        raise UserError(f"fn and fp are for two classes. For {len(target.classes)}, give --cost a CSV file. {LAYOUT}")
    if (matrix.diagonal() >= matrix.max(axis=1)).all():
        raise UserError("By --cost, no right decision is cheaper than a wrong one. Write a gain as a negative cost.")
    is_always_cheapest = (matrix <= matrix.min(axis=1, keepdims=True)).all(axis=0)
    if is_always_cheapest.any():
        label = target.classes[is_always_cheapest.argmax()]
        raise UserError(f"By --cost, deciding {label!r} is cheapest whatever the truth, so no model is needed.")
    return matrix.tolist()


def _in_order(by_label: dict[str, Any], target: Classes, role: str) -> list[Any]:
    labels = list(by_label)
    codes = target.class_numbers(pd.Series(renamed(labels, list(map(str, target.classes))), dtype=TEXT), ".")
    if sorted(codes.fillna(-1)) != list(range(len(target.classes))):
        raise UserError(
            f"The cost matrix needs each of {listed(target.labels)} once as a {role}, "
            f"but has {listed(labels) or 'none'}. {LAYOUT}"
        )
    return [by_label[labels[index]] for index in np.argsort(codes.to_numpy())]
