"""A typed table as one matrix. It is quick for a single row, and it can be traced into ONNX, which pandas cannot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

NUMBER = "number"
CATEGORY = "category"
DATE = "date"
TEXT = "text"


@dataclass(frozen=True)
class Columns:
    """A typed table as one matrix of doubles.

    A `to_onnx` method gets one in place of a data frame. So does the `transform` or `predict` of a fitted object that
    has `takes_columns = True`, whenever the features are at hand in this form, which is much quicker for a single row.
    Such a method must take a data frame too, and such a `transform` may return `Columns`.

    Parameters
    ----------
    values : array of shape (rows, columns)
        Numbers, categories' codes, and dates as microseconds since 1970. A blank is NaN, and so is free text.
    names : array of str
        The columns' names.
    kinds : array of str
        For each column, "number", "category", "date" or "text".
    dtypes : array
        The type that each column has in pandas. That of a category has its levels.
    texts : mapping, optional
        The columns of free text, by name.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [31.0, None], "plan": pd.Categorical(["pro", "free"])})
    >>> X = workbench.Columns.of(table)
    >>> X["plan"].tolist()
    [1.0, 0.0]
    >>> X.take(X.kinds == "number").values.tolist()
    [[31.0], [nan]]
    """

    values: Any
    names: np.ndarray
    kinds: np.ndarray
    dtypes: np.ndarray
    texts: Mapping[str, pd.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """The columns of a typed data frame."""
        names = table.columns.to_numpy(object)
        dtypes = table.dtypes.to_numpy()
        texts = {}
        kinds = np.array([_kind_of(dtype) for dtype in dtypes], "U8")
        values = np.empty(table.shape, order="F")
        is_number = kinds == NUMBER
        numbers = table if is_number.all() else table.take(np.flatnonzero(is_number), axis=1)
        values[:, is_number] = numbers.to_numpy()
        for place in np.flatnonzero(~is_number):
            cells = table[names[place]]
            if kinds[place] == CATEGORY:
                codes = cells.array.codes
                values[:, place] = np.where(codes < 0, np.nan, codes)
            elif kinds[place] == DATE:
                values[:, place] = (cells.to_numpy() - np.datetime64(0, "us")) / np.timedelta64(1, "us")
            else:
                values[:, place] = np.nan
                texts[cells.name] = cells
        return cls(values, names, kinds, dtypes, texts)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def __getitem__(self, key: str | slice) -> Any:
        """One column's values by its name, or some of the rows."""
        if isinstance(key, str):
            return self.values[:, self.places([key])[0]]
        return replace(self, values=self.values[key], texts={name: one.iloc[key] for name, one in self.texts.items()})

    def places(self, names: Sequence[str]) -> list[int]:
        """Where the columns of these names stand."""
        known = {name: place for place, name in reversed(list(enumerate(self.names)))}
        return [known[name] for name in names]

    def take(self, places: Any) -> Self:
        """These columns, by their places or a mask."""
        places = np.arange(len(self.names))[places]
        if len(places) == len(self.names) and (places[1:] > places[:-1]).all():
            return self
        kept = {name: getattr(self, name)[places] for name in ("names", "kinds", "dtypes")}
        return replace(self, values=self.values[:, places], **kept)

    def joined(self, names: Sequence[str], numbers: Any) -> Self:
        """These columns, with a matrix of further numbers at the end."""
        return replace(
            self,
            values=np.hstack([self.values, numbers], dtype=float),
            names=np.append(self.names, np.array(names, object)),
            kinds=np.append(self.kinds, np.full(len(names), NUMBER)),
            dtypes=np.append(self.dtypes, np.full(len(names), numbers.dtype, object)),
        )

    def to_frame(self) -> pd.DataFrame:
        """The same table in pandas."""
        cells = {place: self._cells(place) for place in range(len(self.names))}
        return pd.DataFrame(cells, pd.RangeIndex(self.shape[0])).set_axis(self.names.tolist(), axis="columns")

    def _cells(self, place: int) -> Any:
        kind = self.kinds[place]
        dtype = self.dtypes[place]
        values = self.values[:, place]
        if kind == CATEGORY:
            return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), dtype=dtype, validate=False)
        if kind == TEXT:
            return self.texts[self.names[place]].array
        return (values.astype("datetime64[us]") if kind == DATE else values).astype(dtype)


def _kind_of(dtype: Any) -> str:
    if isinstance(dtype, pd.CategoricalDtype):
        return CATEGORY
    return {"M": DATE, "O": TEXT}.get(dtype.kind, NUMBER)
