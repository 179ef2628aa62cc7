"""What the model's members do for each other, from their stored predictions for some of the scored rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from workbench.compose.diversity import clipped, pooled, split_of_loss
from workbench.data.posing.problem import Problem
from workbench.data.posing.truth import Truth
from workbench.explain.findings import Tables
from workbench.explain.sampling import mean_and_error


def diversity_tables(
    problem: Problem, indices: np.ndarray, members: np.ndarray, weights: Mapping[str, float]
) -> Tables:
    """A worker's job. `members` is shaped (members, rows, outputs), in the order of `weights`."""
    truth = problem.truth[indices]
    names = list(weights)
    split = loss_split(truth, members, np.array(list(weights.values())))
    tables = {"loss_split": pd.DataFrame([split | {"rows": len(indices)}])}
    if len(names) == 1:
        return tables
    answers = problem.head.perfect_outputs(truth.y)
    errors = members - answers
    shares = truth.shares[:, None] / len(truth)
    centred = ((errors - (errors * shares).sum(axis=1, keepdims=True)) * np.sqrt(shares)).reshape(len(names), -1)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
    correlations = centred @ centred.T
    pairs = pd.MultiIndex.from_product([names, names], names=["member", "other"]).to_frame(index=False)
    flat = (errors * np.sqrt(shares)).reshape(len(names), -1)
    return tables | {
        "error_correlations": pairs.assign(correlation=correlations.ravel()),
        "averaging": _averaging(flat @ flat.T, correlations),
    }


def loss_split(truth: Truth, members: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """Where the loss allows it, each term is measured by itself, and the first two differ by the third."""
    (member_loss, pooled_loss) = split_of_loss(truth, members, weights)
    members = clipped(truth.loss, members)
    apart = divergence(truth, pooled(truth.loss, members, weights), members)
    diversity = member_loss - pooled_loss if apart is None else float(weights @ apart)
    return {"member_loss": member_loss, "pooled_loss": pooled_loss, "diversity": diversity}


def divergence(truth: Truth, centre: np.ndarray, others: np.ndarray) -> Any:
    """The mean distance of each of `others` from `centre`, or None if the loss has no such distance."""
    distances = truth.loss.divergence(centre, others)
    return None if distances is None else distances @ truth.shares / len(truth)


def without_each(problem: Problem, indices: np.ndarray, members: np.ndarray, names: list[str]) -> Tables:
    """A worker's job: how much worse the members' best average gets without each, once the others make up for it."""
    truth = problem.truth[indices]
    y, members = truth.loss.compact(truth.y, members)
    truth = replace(truth, y=y)

    def losses(stack: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return truth.row_losses(np.tensordot(weights, stack, axes=1)) / truth.shares

    weights = truth.solve(members)
    rises = np.zeros((len(truth), len(names)))
    for index in np.flatnonzero(weights):
        others = np.delete(members, index, axis=0)
        rises[:, index] = losses(others, truth.solve(others)) - losses(members, weights)
    means, errors = mean_and_error(problem, indices, rises)
    return {"without_member": pd.DataFrame({"member": names, "loss_rise": means, "standard_error": errors})}


def _averaging(products: np.ndarray, correlations: np.ndarray) -> pd.DataFrame:
    """The squared error of the first T members' plain average, over their mean one (Tumer and Ghosh 1996)."""
    lines = []
    for count in range(2, len(products) + 1):
        mean = correlations[np.triu_indices(count, 1)].mean()
        first = products[:count, :count]
        measured = first.mean() / first.diagonal().mean() if first.any() else np.nan
        lines.append((count, mean, (1 + mean * (count - 1)) / count, measured))
    return pd.DataFrame(lines, columns=["members", "correlation", "predicted_ratio", "measured_ratio"])
