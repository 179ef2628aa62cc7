"""What the model's members do for each other, from their stored predictions for some of the scored rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from workbench.compose.diversity import clipped, pooled
from workbench.data.problem import Problem
from workbench.data.truth import Truth
from workbench.insight.findings import Tables
from workbench.insight.sampling import mean_and_error


def diversity_tables(problem: Problem, places: np.ndarray, members: np.ndarray, weights: Mapping[str, float]) -> Tables:
    """A worker's job. `members` is shaped (members, places, outputs), in the order of `weights`."""
    truth, names = problem.truth[places], list(weights)
    split = loss_split(truth, members, np.array(list(weights.values())))
    tables = {"loss_split": pd.DataFrame([split | {"rows": len(places)}])}
    if len(names) == 1:
        return tables
    answers = np.eye(members.shape[2])[truth.y] if problem.task.is_classification else truth.y[:, None]
    errors, shares = members - answers, truth.shares[:, None] / len(truth)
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
    """Each term is measured by itself, and the first two differ by the third."""
    members = clipped(members)
    pool = pooled(members, weights)
    member_loss = float(weights @ truth.row_losses(members).mean(axis=1))
    if truth.loss == "absolute_error":  # it has no such term that is free of the target
        diversity = member_loss - truth.mean_loss(pool)
    else:
        diversity = float(weights @ divergence(truth, pool, members))
    return {"member_loss": member_loss, "pooled_loss": truth.mean_loss(pool), "diversity": diversity}


def divergence(truth: Truth, centre: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The mean distance of each of `others` from `centre`: squared for values, Kullback-Leibler for probabilities."""
    distances = (others - centre) ** 2 if centre.shape[-1] == 1 else centre * np.log(centre / others)
    return distances.sum(axis=-1) @ truth.shares / len(truth)


def without_each(problem: Problem, places: np.ndarray, members: np.ndarray, names: list[str]) -> Tables:
    """A worker's job: how much worse the members' best average gets without each, once the others make up for it."""
    truth = problem.truth[places]
    if truth.loss == "log_loss":  # only the true class's probability counts, which spares many classes' memory
        members = members[:, np.arange(len(truth)), truth.y, None]
        truth = Truth(truth.metric, np.zeros_like(truth.y), truth.weights)

    def losses(stack: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return truth.row_losses(np.tensordot(weights, stack, axes=1)) / truth.shares

    weights, rises = truth.solve(members), np.zeros((len(truth), len(names)))
    for place in np.flatnonzero(weights):
        others = np.delete(members, place, axis=0)
        rises[:, place] = losses(others, truth.solve(others)) - losses(members, weights)
    means, errors = mean_and_error(problem, places, rises)
    return {"without_member": pd.DataFrame({"member": names, "loss_rise": means, "standard_error": errors})}


def _averaging(products: np.ndarray, correlations: np.ndarray) -> pd.DataFrame:
    """The squared error of the first T members' plain average, over their mean one (Tumer and Ghosh 1996)."""
    lines = []
    for count in range(2, len(products) + 1):
        mean, first = correlations[np.triu_indices(count, 1)].mean(), products[:count, :count]
        measured = first.mean() / first.diagonal().mean() if first.any() else np.nan
        lines.append((count, mean, (1 + mean * (count - 1)) / count, measured))
    return pd.DataFrame(lines, columns=["members", "correlation", "predicted_ratio", "measured_ratio"])
