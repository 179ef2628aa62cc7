"""A stand-in for an array. numpy hands it each call, and it adds the same step to an ONNX graph.

A result's shape and type come from numpy itself, which makes the same call on zeros.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike
from onnx import helper

from workbench.portable.builder import ROWS, Builder, described, needed_nodes, type_of
from workbench.portable.embedding import embed
from workbench.portable.trees import Tree, add_trees

Translation = Callable[..., Any]

TRANSLATIONS: dict[str, Translation] = {}  # by the name of a numpy function; see functions.py
METHODS = ("sum", "mean", "max", "min", "argmax", "argmin", "cumsum", "clip", "ravel", "dot")
ONLY_NUMPY = "An export can follow only numpy calls on whole arrays"


Operators: Any = NDArrayOperatorsMixin  # so that a type checker lets a tensor stand for an array


class Tensor(Operators):
    """What a plugin's method gets in place of an array. Plugins may also call `through`, `trees`, `reduce` and `op`."""

    def __init__(self, builder: Builder, name: str, shape: Sequence[int], dtype: DTypeLike) -> None:
        self.builder = builder
        self.name = name
        self.shape = tuple(shape)
        self.dtype = np.dtype(dtype)

    def through(self, model: onnx.ModelProto, *others: "Tensor") -> "Tensor":
        """The last output of an ONNX model that reads this tensor, and any others: doubles, shaped (rows, outputs)."""
        name = embed(self.builder, model, [one.name for one in (self, *others)])
        return Tensor(self.builder, self.builder.add("Cast", [name], to=type_of(np.dtype(float))), (ROWS, ROWS), float)

    def trees(self, trees: Sequence[Tree], outputs: int) -> "Tensor":
        """The sums of the leaves that each row reaches, shaped (rows, outputs).

        A tree has the `output` that it adds to, and by node: `left` and `right`, which are negative in a leaf,
        `feature`, `threshold`, `blanks_left` and `value`. A row goes left if it is at most the threshold, or among
        the node's codes in `categories`.
        """
        name = add_trees(self.builder, self.name, self.dtype, trees, outputs)
        return Tensor(self.builder, name, (self.shape[0], outputs), self.dtype)

    def reduce(self, step: Callable[["Tensor", "Tensor"], "Tensor"], start: "Tensor") -> "Tensor":
        """Do as functools.reduce does over this vector, whose length may be known only when the graph runs."""
        builder = self.builder
        length = self.op("Size", like=((), int))
        with builder.nested() as nodes:
            carried = [((), int), ((), bool), (start.shape, start.dtype)]
            turn, goes_on, state = (Tensor(builder, builder.new_name(), *like) for like in carried)
            inputs = [one.described() for one in (turn, goes_on, state)]
            outputs = [one.op("Identity").described() for one in (goes_on, step(state, self[turn]))]
        body = helper.make_graph(needed_nodes(nodes, {one.name for one in outputs}), "step", inputs, outputs)
        return length.op("Loop", True, start, like=start, body=body)

    def op(self, operator: str, *others: object, like: Any = None, **attributes: Any) -> "Tensor":
        """An ONNX operator on this and other inputs. The result is `like` a tensor, a (shape, dtype), or this one."""
        like = self if like is None else like
        name = self.builder.add(operator, [self.name, *(self.lifted(one).name for one in others)], **attributes)
        return Tensor(self.builder, name, *((like.shape, like.dtype) if isinstance(like, Tensor) else like))

    def lifted(self, value: object, dtype: DTypeLike | None = None) -> "Tensor":
        """Any value as a tensor of the same graph."""
        if isinstance(value, Tensor):
            return value if dtype is None else value.astype(dtype)
        array = np.asarray(value, dtype)
        array = array.astype(object) if array.dtype.kind == "U" else array
        return Tensor(self.builder, self.builder.constant(array), array.shape, array.dtype)

    def described(self) -> onnx.ValueInfoProto:
        return described(self.name, self.dtype, self.shape, None)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> "Tensor":
        dtype = np.dtype(dtype)
        return self.copy() if dtype == self.dtype else self.op("Cast", like=(self.shape, dtype), to=type_of(dtype))

    def copy(self) -> "Tensor":
        return Tensor(self.builder, self.name, self.shape, self.dtype)

    def reshape(self, *shape: Any) -> "Tensor":
        return _translated("reshape", self, shape[0] if np.ndim(shape[0]) else shape)

    def transpose(self, *axes: Any) -> "Tensor":
        if not axes:
            return _translated("transpose", self, None)
        return _translated("transpose", self, axes[0] if np.ndim(axes[0]) else axes)

    def __getitem__(self, index: object) -> "Tensor":
        return _translated("getitem", self, index)

    def __getattr__(self, name: str) -> Any:
        if name not in METHODS:
            raise AttributeError(f"{ONLY_NUMPY}, and does not know the method {name!r}.")
        return partial(_translated, name, self)

    T = property(transpose)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        if self.shape[0] == ROWS:
            raise TypeError(f"{ONLY_NUMPY}, and cannot count the rows.")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[index] for index in range(len(self)))

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("An export has no values to give to np.asarray, np.array, `if`, `X[...] =` or compiled code.")

    __bool__ = __setitem__ = __array__

    def __array_function__(self, function: Callable[..., Any], _: Any, arguments: Any, options: Any) -> Any:
        if function.__name__ in ("asarray", "array"):  # called with like=
            return self.lifted(*arguments, **options)
        return _translated(function.__name__, *arguments, **options)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = (), **options: Any) -> Any:
        result = _translated(ufunc.__name__ + ("" if method == "__call__" else f"_{method}"), *inputs, **options)
        for changed in inputs[:1] if method == "at" else out:
            if isinstance(changed, Tensor):
                result = result.astype(changed.dtype)
                changed.name = result.name
        return result


def outcome(function: Callable[..., object], *arguments: object, **options: object) -> tuple[tuple[int, ...], np.dtype]:
    """The shape and the type that numpy gives. A length that changes with the number of rows is `ROWS`."""

    def zeros(value: Any, rows: int) -> Any:
        if isinstance(value, Tensor):
            return np.zeros([rows if length == ROWS else length for length in value.shape], value.dtype)
        return type(value)(zeros(one, rows) for one in value) if isinstance(value, list | tuple) else value

    with np.errstate(all="ignore"):
        one, other = (np.asarray(function(*zeros(arguments, rows), **options)) for rows in (2, 3))
    return tuple(a if a == b else ROWS for a, b in zip(one.shape, other.shape, strict=True)), one.dtype


def _translated(name: str, *arguments: object, **options: object) -> Any:
    import workbench.portable.functions  # noqa: F401  (it fills the table, and imports this module)

    if name not in TRANSLATIONS:
        raise TypeError(f"It calls numpy's {name}, which an export cannot follow.")
    return TRANSLATIONS[name](*arguments, **options)
