"""Fitted views, estimators and combiners, applied to tensors."""

import sys
from functools import reduce
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from workbench.api.arguments import wanted
from workbench.api.columns import Columns
from workbench.api.errors import UserError, listed
from workbench.api.losses import softmax
from workbench.model.fitted import FittedCombiner, FittedLearner
from workbench.portable.builder import ROWS
from workbench.portable.scikit import converted
from workbench.portable.tensor import Tensor


def applied(fitted: Any, method: str, X: Any, /, **offered: Any) -> Any:
    """By its own converter, by skl2onnx if the method is scikit-learn's, or else by following the method itself."""
    if type(fitted) is Pipeline:
        *steps, last = [step for _, step in fitted.steps if step not in (None, "passthrough")]
        return applied(last, method, reduce(lambda X, step: applied(step, "transform", X), steps, X))
    if isinstance(fitted, FunctionTransformer):
        return fitted.func(X, **fitted.kw_args or {}) if fitted.func else X
    function = getattr(fitted, "to_onnx", None) or getattr(fitted, method)
    if function.__module__.partition(".")[0] == "sklearn" or _is_registered(fitted):
        return converted(fitted, X, method)
    return function(X, **wanted(function, **offered))


def view_outputs(transformer: Any, table: Columns, columns: list[str] | None = None) -> Any:
    return applied(transformer, "transform", table if columns is None else table.take(table.places(columns)))


def learner_outputs(fitted: FittedLearner, X: Any) -> np.ndarray:
    """As `FittedLearner.predict_matrix`."""
    estimator, classes = fitted.estimator, fitted.classes
    if classes is None:
        values = applied(estimator, "predict", X)
        if values.shape[1:] == (fitted.n_outputs,):
            return values.astype(float)
        return _shaped(values, 1)[:, [0] * fitted.n_outputs]
    if len(classes) == 1:
        seen = np.zeros_like((X.values if isinstance(X, Columns) else X)[:, :1]).astype(float) + 1
    elif fitted.score_scale is None:
        seen = _normalised(_shaped(applied(estimator, "predict_proba", X), len(classes)))
    else:
        seen = softmax(_scores(estimator, X, len(classes)) / fitted.score_scale)
    return seen if len(classes) == fitted.n_outputs else seen @ np.eye(fitted.n_outputs)[classes]


def combiner_outputs(fitted: FittedCombiner, members: np.ndarray, table: Columns) -> np.ndarray:
    """As `FittedCombiner.predict`."""
    X = None if fitted.transformer is None else view_outputs(fitted.transformer, table)
    width = fitted.n_outputs // len(fitted.estimators)
    outputs = np.hstack(
        [
            _shaped(applied(one, "predict", members[..., range(place * width, (place + 1) * width)], X=X), width)
            for place, one in enumerate(fitted.estimators)
        ]
    )
    if width == 1:
        return np.sort(outputs, axis=1) if fitted.n_outputs > 1 else outputs
    return _normalised(outputs) if fitted.score_scale is None else softmax(outputs / fitted.score_scale)


def _scores(estimator: Any, X: Any, classes: int) -> np.ndarray:
    if not hasattr(estimator, "decision_function"):
        return (_shaped(applied(estimator, "predict", X), 1) == np.arange(classes)).astype(float)
    scores = applied(estimator, "decision_function", X)
    return _shaped(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, classes)


def _shaped(outputs: Any, width: int) -> np.ndarray:
    if not isinstance(outputs, Tensor):
        raise UserError(f"Its converter returns a {type(outputs).__name__}. Return what is computed from its argument.")
    if (found := outputs.shape[1:] or (1,)) not in [(width,), (ROWS,)]:
        raise UserError(f"It gives {listed(found)} values for a row, not {width}.")
    return outputs.reshape(ROWS, width).astype(float)


def _normalised(probabilities: np.ndarray) -> np.ndarray:
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def _is_registered(fitted: Any) -> bool:
    """Whether a plugin has given skl2onnx a converter for its class."""
    known = getattr(sys.modules.get("skl2onnx._supported_operators"), "sklearn_operator_name_map", ())
    return type(fitted) in known and not hasattr(fitted, "to_onnx")
