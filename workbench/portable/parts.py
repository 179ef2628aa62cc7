"""Calling a fitted view, estimator or combiner on tensors: the one thing that an export does otherwise than predict."""

import sys
from copy import copy
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from workbench.api.arguments import wanted
from workbench.api.errors import UserError
from workbench.portable.scikit import converted
from workbench.portable.tensor import Tensor


def trace_method(fitted: Any, method: str, X: Any, /, **offered: Any) -> Any:
    """What `call_method` would give, as a tensor."""
    outputs = _applied(fitted, method, copy(X), **offered)  # it may work in place
    if method != "transform" and not isinstance(outputs, Tensor):
        raise UserError(f"Its converter returns a {type(outputs).__name__}. Return what is computed from its argument.")
    return outputs


def _applied(fitted: Any, method: str, X: Any, /, **offered: Any) -> Any:
    """Use its own converter, or skl2onnx if the method is scikit-learn's, or else follow the method itself."""
    if type(fitted) is Pipeline:
        *steps, last = [step for _, step in fitted.steps if step not in (None, "passthrough")]
        for step in steps:
            X = _applied(step, "transform", X)
        return _applied(last, method, X)
    if isinstance(fitted, FunctionTransformer):
        return fitted.func(X, **fitted.kw_args or {}) if fitted.func else X
    function = getattr(fitted, "to_onnx", None) or getattr(fitted, method)
    if function.__module__.partition(".")[0] == "sklearn" or _is_registered(fitted):
        return converted(fitted, X, method)
    return function(X, **wanted(function, **offered))


def _is_registered(fitted: object) -> bool:
    """Whether a plugin has given skl2onnx a converter for its class."""
    known = getattr(sys.modules.get("skl2onnx._supported_operators"), "sklearn_operator_name_map", ())
    return type(fitted) in known and not hasattr(fitted, "to_onnx")
