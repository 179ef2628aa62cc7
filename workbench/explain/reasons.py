"""Why a model predicts what it does for a row: each of the user's columns' share of the prediction."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from workbench.api.errors import UserError, listed
from workbench.explain.held_out import batches
from workbench.explain.shapley import Shapley
from workbench.model.model import Model, PredictOptions
from workbench.model.reference import Reference

BASE = "base"


def reference_in(model: Model) -> Reference:
    if outside := model.graph.outside:
        raise UserError(f"The model cannot predict for changed rows, since {listed(outside)} was made elsewhere.")
    if model.reference is None:
        raise UserError(
            "This model keeps nothing of its training rows. Give the folder of its whole run, "
            "from which `workbench blend RUN` also makes a model that does."
        )
    return model.reference


def effects_of(model: Model, table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """A typed table's rows in batches, with a column for each feature and then the base value."""
    reference = reference_in(model)
    names = [*table, BASE]
    while names[-1] in table:
        names[-1] += "_"
    if table.empty:
        yield pd.DataFrame(columns=names, dtype=float)
    background = reference.background(model.schema)
    predictions = _predictions(model, table)
    outputs = model.target.explained_outputs(predictions, model.rule)
    is_filler = np.array([one.kind == "text" and not reference.has_real_rows for one in model.schema.columns])
    walked_bases, bases = _bases(model, reference, background, has_filler=bool(is_filler.any()))
    folds = [partial(_predictions, fold) for fold in model.folds]
    shapley = Shapley(folds, background, np.arange(table.shape[1]), weights=reference.weights)
    for batch in batches(len(table), shapley.batch_size):
        effects = shapley.values(table.take(batch), outputs[batch])[0]
        base = bases[outputs[batch]]
        if is_filler.any():
            effects[:, is_filler] += _shared((walked_bases - bases)[outputs[batch]], effects[:, is_filler])
        # The whole model is not quite the mean of its folds.
        effects += _shared(predictions[batch, outputs[batch]] - base - effects.sum(axis=1), effects)
        yield pd.DataFrame(np.column_stack([effects, base]), batch, names)


def _bases(
    model: Model, reference: Reference, background: pd.DataFrame, *, has_filler: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The background's mean prediction, and what that would be with real words in place of any filler.

    A model keeps no words. What they add on average shows in how far the training rows' mean prediction lies off.
    """
    outputs = model.outputs(background)
    weights = reference.weights
    words = np.array(reference.details["predictions"]["means"]) - weights @ outputs if has_filler else 0.0
    to_user_scale = model.target.to_user_scale
    return weights @ to_user_scale(outputs), weights @ to_user_scale(outputs + words)


def _shared(amounts: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """Each row's amount, shared out among its effects by their sizes."""
    sizes = np.abs(effects)
    sizes[~sizes.any(axis=1)] = 1
    return sizes * (amounts / sizes.sum(axis=1))[:, None]


def _predictions(model: Model, table: pd.DataFrame) -> np.ndarray:
    return model.target.to_user_scale(model.outputs(table))


def with_reasons(model: Model, table: pd.DataFrame, options: PredictOptions, count: int) -> Iterator[pd.DataFrame]:
    """The answers in batches, each row with the columns that move it most, either way, and their effects."""
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise UserError(f"--reasons takes a whole number from 1 up, not {count!r}.")
    reference_in(model)
    answers = model.answer(table, options)
    for batch in effects_of(model, table):
        effects = batch.to_numpy()[:, :-1]
        found = {}
        for rank, columns in enumerate(np.argsort(-np.abs(effects), axis=1, kind="stable").T[:count], start=1):
            found[f"reason_{rank}"] = table.columns[columns]
            found[f"reason_{rank}_effect"] = effects[np.arange(len(effects)), columns]
        yield pd.concat([answers.loc[batch.index], pd.DataFrame(found, batch.index)], axis="columns")
