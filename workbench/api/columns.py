"""A typed table as one matrix. It is quick for a single row, and it can be traced into ONNX, which pandas cannot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

NUMBER, CATEGORY, DATE, TEXT = "number", "category", "date", "text"


@dataclass(frozen=True)
class Columns:
    """`values` holds doubles, with NaN for a blank: numbers, categories' codes, and dates as microseconds since 1970.

    Each column also has a name, a kind, and the type that it has in pandas. Free text is NaN there, and is in `texts`.
    """

    values: Any
    names: np.ndarray
    kinds: np.ndarray
    dtypes: np.ndarray
    texts: Mapping[str, pd.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        names, dtypes, texts = table.columns.to_numpy(object), table.dtypes.to_numpy(), {}
        kinds = np.array([_kind_of(dtype) for dtype in dtypes], "U8")
        values = np.empty(table.shape, order="F")
        is_number = kinds == NUMBER
        values[:, is_number] = (table if is_number.all() else table.take(np.flatnonzero(is_number), axis=1)).to_numpy()
        for place in np.flatnonzero(~is_number):
            cells = table[names[place]]
            if kinds[place] == CATEGORY:
                values[:, place] = np.where((codes := cells.array.codes) < 0, np.nan, codes)
            elif kinds[place] == DATE:
                values[:, place] = (cells.to_numpy() - np.datetime64(0, "us")) / np.timedelta64(1, "us")
            else:
                values[:, place], texts[cells.name] = np.nan, cells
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
        """With a matrix of further numbers at the end."""
        return replace(
            self,
            values=np.hstack([self.values, numbers], dtype=float),
            names=np.append(self.names, np.array(names, object)),
            kinds=np.append(self.kinds, np.full(len(names), NUMBER)),
            dtypes=np.append(self.dtypes, np.full(len(names), numbers.dtype, object)),
        )

    def to_frame(self) -> pd.DataFrame:
        cells = {place: self._cells(place) for place in range(len(self.names))}
        return pd.DataFrame(cells, pd.RangeIndex(self.shape[0])).set_axis(self.names.tolist(), axis="columns")

    def _cells(self, place: int) -> Any:
        kind, dtype, values = self.kinds[place], self.dtypes[place], self.values[:, place]
        if kind == CATEGORY:
            return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), dtype=dtype, validate=False)
        if kind == TEXT:
            return self.texts[self.names[place]].array
        return (values.astype("datetime64[us]") if kind == DATE else values).astype(dtype)


def _kind_of(dtype: Any) -> str:
    if isinstance(dtype, pd.CategoricalDtype):
        return CATEGORY
    return {"M": DATE, "O": TEXT}.get(dtype.kind, NUMBER)
