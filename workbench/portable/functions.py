"""numpy's functions in ONNX operators. Each has the name of the one that it stands for."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from workbench.api.errors import UserError
from workbench.portable.builder import ROWS
from workbench.portable.tensor import TRANSLATIONS, Tensor, Translation, outcome

ELEMENTWISE = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow", "matmul": "MatMul",
    "maximum": "Max", "minimum": "Min", "negative": "Neg", "absolute": "Abs", "sign": "Sign", "sqrt": "Sqrt",
    "exp": "Exp", "log": "Log", "tanh": "Tanh", "floor": "Floor", "ceil": "Ceil", "rint": "Round",
    "equal": "Equal", "less": "Less", "less_equal": "LessOrEqual", "greater": "Greater",
    "greater_equal": "GreaterOrEqual", "isnan": "IsNaN", "isinf": "IsInf",
    "bitwise_and": "And", "bitwise_or": "Or", "invert": "Not",
}  # fmt: skip
REDUCTIONS = {"sum": "ReduceSum", "mean": "ReduceMean", "max": "ReduceMax", "min": "ReduceMin"}
END = 2**62

Array = Tensor | np.ndarray
Operand = Array | float


def translation(function: Translation) -> Translation:
    TRANSLATIONS[function.__name__] = function
    return function


def _elementwise(name: str, *inputs: Operand) -> Tensor:
    shape, dtype = outcome(getattr(np, name), *inputs)
    first, *others = _alike(inputs, None if dtype == np.bool_ else dtype)
    if name == "add" and dtype == np.bool_:
        return first | others[0]
    return first.op(ELEMENTWISE[name], *others, like=(shape, dtype))


def _reduced(name: str, X: Tensor, axis: int, dtype: DTypeLike | None = None, keepdims: bool = False) -> Tensor:
    like = outcome(getattr(np, name), X, axis, keepdims=keepdims, **({"dtype": dtype} if dtype else {}))
    return X.astype(like[1]).op(REDUCTIONS[name], [_static(X, axis)], like=like, keepdims=int(keepdims))


def _place_of(extreme: str, X: Tensor, axis: int) -> Tensor:
    X = X.astype(np.int32) if X.dtype == np.bool_ else X
    return X.op(extreme, like=outcome(np.argmax, X, axis), axis=axis, keepdims=0)


TRANSLATIONS |= {name: partial(_elementwise, name) for name in ELEMENTWISE}
TRANSLATIONS |= {name: partial(_reduced, name) for name in REDUCTIONS}
TRANSLATIONS |= {
    "argmax": partial(_place_of, "ArgMax"),
    "argmin": partial(_place_of, "ArgMin"),
    "not_equal": lambda x, y: ~np.equal(x, y),
    "square": lambda x: x * x,
    "log1p": lambda x: np.log(1 + x),
    "expm1": lambda x: np.exp(x) - 1,
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "logaddexp": lambda x, y: np.maximum(x, y) + np.log(1 + np.exp(-np.abs(x - y))),
    "floor_divide": lambda x, y: np.floor(x / y).astype(outcome(np.floor_divide, x, y)[1]),
    "remainder": lambda x, y: x - x // y * y,
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "dot": np.matmul,
    "ravel": lambda x: x.reshape(-1),
    "diff": lambda x: x[..., 1:] - x[..., :-1],
    "ndim": lambda x: x.ndim,
    "shape": lambda x: x.shape,
}


@translation
def where(condition: Operand, chosen: Operand, other: Operand) -> Tensor:
    like = outcome(np.where, condition, chosen, other)
    graph = _any_tensor([condition, chosen, other])
    return graph.lifted(condition, bool).op(
        "Where", *(graph.lifted(one, like[1]) for one in (chosen, other)), like=like
    )


@translation
def concatenate(arrays: Sequence[Any], axis: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    like = outcome(np.concatenate, list(arrays), axis, dtype=dtype)
    arrays = _alike(arrays, like[1])
    first, *others = [one for one in arrays if one.shape[axis]] or arrays[:1]
    return first.op("Concat", *others, like=like, axis=axis) if others else first


@translation
def hstack(arrays: Sequence[Array], dtype: DTypeLike | None = None) -> Tensor:
    return concatenate(arrays, min(np.ndim(arrays[0]) - 1, 1), dtype)


@translation
def column_stack(arrays: Sequence[Array]) -> Tensor:
    return concatenate([one[:, None] if np.ndim(one) == 1 else one for one in arrays], 1)


@translation
def stack(arrays: Sequence[Array], axis: int = 0) -> Tensor:
    before = (slice(None),) * (axis % (np.ndim(arrays[0]) + 1))
    return concatenate([one[(*before, None)] for one in arrays], axis)


@translation
def reshape(X: Tensor, shape: Sequence[int]) -> Tensor:
    shape = [int(length) for length in shape]
    if shape[0] == ROWS and ROWS in shape[1:]:  # as in X.reshape(X.shape[0], -1)
        shape = list(outcome(lambda zeros: zeros.reshape(len(zeros), *shape[1:]), X)[0])
    like = (shape if ROWS in X.shape else outcome(np.reshape, X, shape)[0]), X.dtype
    return X.copy() if tuple(shape) == X.shape else X.op("Reshape", shape, like=like)


@translation
def transpose(X: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    order = list(axes or reversed(range(X.ndim)))
    return X.op("Transpose", like=([X.shape[axis] for axis in order], X.dtype), perm=order)


@translation
def getitem(X: Tensor, index: Any) -> Tensor:
    """The index may hold numbers, slices, None, an ellipsis, and at most one array."""
    parts = list(index) if isinstance(index, tuple) else [index]
    if sum(np.ndim(one) > 0 for one in parts) > 1:
        raise UserError("An export can index by one array at a time. Use np.take_along_axis.")
    X = X.copy()
    axis = 0
    rest = X.ndim - sum(one is not None and one is not ... for one in parts)  # the axes that an ellipsis stands for
    for part in parts:
        before = X.ndim
        if part is ...:
            axis += rest
            continue
        if part is None:
            X = X.op("Unsqueeze", [axis], like=((*X.shape[:axis], 1, *X.shape[axis:]), X.dtype))
            before += 1
        else:
            X = _sliced(X, axis, part) if isinstance(part, slice) else _gathered(X, axis, part)
        axis += 1 + X.ndim - before
    return X


def _sliced(X: Tensor, axis: int, part: slice) -> Tensor:
    if isinstance(part.start, Tensor):
        shape = (*X.shape[:axis], ROWS, *X.shape[axis + 1 :])
        return X.op("Slice", part.start[None], part.stop[None], [axis], like=(shape, X.dtype))
    if part == slice(None):
        return X
    start, stop, step = part.indices(X.shape[_static(X, axis)])
    like = outcome(operator.getitem, X, (*[slice(None)] * axis, part))
    return X.op("Slice", [start], [stop if stop >= 0 else -END], [axis], [step], like=like)


def _gathered(X: Tensor, axis: int, places: Any) -> Tensor:
    if not isinstance(places, Tensor):
        places = np.arange(X.shape[_static(X, axis)])[places]
        if np.array_equal(places, np.arange(X.shape[axis])):
            return X
    elif places.dtype == np.bool_:
        raise UserError("An export cannot pick rows by a condition. Use np.where.")
    shape = (*X.shape[:axis], *places.shape, *X.shape[axis + 1 :])
    return X.op("Gather", X.lifted(places, np.int64), like=(shape, X.dtype), axis=axis)


@translation
def take_along_axis(X: Array, places: Array, axis: int) -> Tensor:
    graph = _any_tensor([X, places])
    return graph.lifted(X).op("GatherElements", places, like=(places.shape, X.dtype), axis=axis)


def _any(X: Tensor, axis: int) -> Any:
    """The one reduction that may run across rows: to find the work that none of them needs."""
    like = outcome(np.any, X, axis)[0], np.int32
    return X.astype(bool).astype(np.int32).op("ReduceMax", [axis], like=like, keepdims=0) > 0


TRANSLATIONS["any"] = _any


@translation
def flatnonzero(X: Tensor) -> Tensor:
    return X.astype(bool).op("NonZero", like=((1, ROWS), int))[0]


@translation
def add_at(X: Tensor, rows: Tensor, added: Tensor) -> Tensor:
    """The rows must differ, since onnxruntime may add to them side by side."""
    return X.op("ScatterND", rows[:, None], (X[rows] + added).astype(X.dtype))


@translation
def zeros_like(X: Tensor) -> Tensor:
    return X.op("Shape", like=((X.ndim,), int)).op("ConstantOfShape", like=X, value=np.zeros(1, X.dtype))


@translation
def cumsum(X: Tensor, axis: int) -> Tensor:
    return X.astype(outcome(np.cumsum, X, axis)[1]).op("CumSum", _static(X, axis))


@translation
def argpartition(X: Tensor, kth: int, axis: int = -1) -> Tensor:
    """It gives the places only up to the kth, and in order."""
    shape = list(X.shape)
    shape[_static(X, axis)] = kth + 1
    return X.op("TopK", [kth + 1], like=(shape, int), outputs=2, axis=axis, largest=0)


@translation
def argsort(X: Tensor, axis: int = -1, kind: str | None = None) -> Tensor:
    return argpartition(X, X.shape[axis] - 1, axis)


@translation
def sort(X: Tensor, axis: int = -1) -> Tensor:
    return take_along_axis(X, argsort(X, axis), axis)


@translation
def median(X: Tensor, axis: int) -> Tensor:
    middle = [(X.shape[axis] - 1) // 2, X.shape[axis] // 2]
    return _gathered(sort(X, axis), axis % X.ndim, middle).mean(axis)


@translation
def tensordot(weights: Array, X: Array, axes: int) -> Array:
    if axes != 1 or np.ndim(weights) != 1:
        raise UserError("An export can follow np.tensordot only with a vector, and axes=1.")
    return (weights @ X.reshape(X.shape[0], -1)).reshape(X.shape[1:])


@translation
def einsum(equation: str, *arrays: Array) -> Tensor:
    like = outcome(np.einsum, equation, *arrays)
    first, *others = _alike(arrays, like[1])
    return first.op("Einsum", *others, like=like, equation=equation)


def _any_tensor(values: Sequence[object]) -> Tensor:
    return next(one for one in values if isinstance(one, Tensor))


def _alike(values: Sequence[Any], dtype: DTypeLike | None) -> list[Tensor]:
    """Return the values as tensors of one type: by default, that in which numpy would compare them."""
    kinds = [one if np.isscalar(one) else getattr(one, "dtype", None) or np.asarray(one).dtype for one in values]
    return [_any_tensor(values).lifted(one, dtype or np.result_type(*kinds)) for one in values]


def _static(X: Tensor, axis: int) -> int:
    if X.shape[axis] == ROWS:
        raise UserError("It works across rows, but a row's result must not depend on the others.")
    return axis % X.ndim
