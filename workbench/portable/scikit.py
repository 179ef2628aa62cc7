"""Ordinary scikit-learn estimators and transformers, through skl2onnx."""

import copy
import warnings
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from types import ModuleType
from typing import Any

import numpy as np
import onnx
from sklearn import linear_model
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from workbench.api.columns import CATEGORY, Columns
from workbench.api.errors import UserError, describe
from workbench.api.losses import softmax
from workbench.portable import LibraryError
from workbench.portable.builder import ML, OPSETS, ROWS
from workbench.portable.tensor import Tensor

IN_ANY_PRECISION = ("ArrayFeatureExtractor", "OneHotEncoder", "LabelEncoder")  # of ONNX's operators for models
REMOVED = ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor")  # from scikit-learn 1.10


def converted(fitted: Any, X: Tensor | Columns, method: str) -> Tensor:
    """What the method gives, in double precision if the operators that it needs have that."""
    inputs = _inputs_of(fitted, X)
    if isinstance(fitted, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        return _boosted(fitted, inputs["X"])
    skl2onnx = import_skl2onnx()
    from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType

    wants_scores = method == "decision_function"
    options = {"raw_scores": True} if wants_scores else None

    def convert(number: type) -> onnx.ModelProto:
        types = [
            (name, (StringTensorType if one.dtype == object else number)([None, one.shape[1]]))
            for name, one in inputs.items()
        ]
        with warnings.catch_warnings(action="ignore"):
            model = skl2onnx.convert_sklearn(_as_known(fitted), "part", types, target_opset=OPSETS, options=options)
        if method == "predict":
            del model.graph.output[1:]  # a classifier's probabilities
        return model

    model = None
    with suppress(Exception):
        model = convert(DoubleTensorType)
    if not model or any(node.domain == ML and node.op_type not in IN_ANY_PRECISION for node in model.graph.node):
        model = convert(FloatTensorType)
    first, *others = inputs.values()
    outputs = first.through(model, *others)
    if wants_scores and len(fitted.classes_) == 2:
        return outputs.op("Gather", -1, like=((ROWS,), float), axis=1)  # the second class's
    if method == "transform":
        return outputs.reshape(ROWS, model.graph.output[-1].type.tensor_type.shape.dim[-1].dim_value)
    return outputs


@cache
def import_skl2onnx() -> ModuleType:
    """skl2onnx 1.20 imports classes that scikit-learn has removed, only to list them. It is lent empty ones."""
    lent = [name for name in REMOVED if not hasattr(linear_model, name)]
    for name in lent:
        setattr(linear_model, name, type(name, (), {}))
    try:
        import skl2onnx
    except Exception as error:
        raise LibraryError(
            f"Exporting a scikit-learn estimator needs skl2onnx, and its version {version('skl2onnx')} cannot be "
            f"imported beside scikit-learn {version('scikit-learn')} and onnx {onnx.__version__}. {describe(error)}"
        ) from error
    finally:
        for name in lent:
            delattr(linear_model, name)
    return skl2onnx


def _boosted(fitted: Any, X: Tensor) -> Any:
    """These split in double precision, often at a value that new rows have. skl2onnx would round the thresholds."""
    if fitted.is_categorical_ is not None:
        raise UserError("Its splits on categories are not supported. Give it the view `target_encoded`.")
    trees = [
        {
            "left": np.where(tree.nodes["is_leaf"], -1, tree.nodes["left"].astype(int)),
            "right": tree.nodes["right"],
            "feature": tree.nodes["feature_idx"],
            "threshold": tree.nodes["num_threshold"],
            "blanks_left": tree.nodes["missing_go_to_left"],
            "value": tree.nodes["value"],
            "output": output,
        }
        for one_round in fitted._predictors
        for output, tree in enumerate(one_round)
    ]
    scores = X.astype(float).trees(trees, fitted.n_trees_per_iteration_) + fitted._baseline_prediction
    if hasattr(fitted, "classes_"):
        return softmax(scores * np.arange(2.0) if scores.shape[1] == 1 else scores)
    return np.exp(scores) if fitted.loss in ("poisson", "gamma") else scores


def _inputs_of(fitted: Any, X: Tensor | Columns) -> dict[str, Tensor]:
    """What picks columns by name gets each by itself, and categories as their labels."""
    if not isinstance(X, Columns):
        return {"X": X}
    if not isinstance(fitted, ColumnTransformer):
        return {"X": X.values}
    inputs = {}
    for place, name in enumerate(X.names):
        cells = X.values[:, [place]]
        if X.kinds[place] == CATEGORY:
            labels = cells.lifted([*X.dtypes[place].categories, "nan"])
            cells = labels[np.where(np.isnan(cells), -1, cells).astype(int)]
        inputs[name] = cells
    return inputs


def _as_known(fitted: Any) -> Any:
    """skl2onnx knows only exact classes, and a subclass mostly changes just how it is fitted."""
    from skl2onnx._supported_operators import sklearn_operator_name_map

    known = copy.copy(fitted)
    known.__class__ = next((kind for kind in type(fitted).__mro__ if kind in sklearn_operator_name_map), type(fitted))
    return known
