"""What ties rows together though no flag says so, such as a subject that repeats, and the groups that follow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from workbench.data.posing.copies import exact_copies, near_copies

COPIES = "copies"
NEAR_COPIES = "near copies"
SUBJECT = "subject"
TRAITS = "traits"  # a subject with no column of its own
TIME = "time"


@dataclass(frozen=True)
class Tie:
    """A tie is one way in which rows depend on each other, and what the splits do about it."""

    kind: str
    column: str | None = None  # copies have none
    reason: str = ""  # for the first screen
    is_honoured: bool = True  # or else new rows are known to be tied to these in the same way
    hides_column: bool = False  # whether the column is no longer a feature
    traits: Sequence[str] = ()  # the columns whose values together tell a subject

    @property
    def columns(self) -> list[str]:
        """Return those that it needs, beside the features."""
        return [self.column] if self.column else list(self.traits)

    @property
    def group(self) -> str:
        """Return what the first screen calls one of its groups."""
        return self.column or (f"pair of {' and '.join(self.traits)}" if self.traits else "set of copies")

    @property
    def role(self) -> str:
        """Return the tie's place among the rows' metadata."""
        return "time" if self.kind == TIME else "group"


def groups_of(tie: Tie, features: pd.DataFrame, columns: pd.DataFrame) -> np.ndarray:
    """For each row, the number of its group. `columns` are the features and the dropped columns."""
    if tie.kind == COPIES:
        return exact_copies(features)
    if tie.kind == NEAR_COPIES:
        return near_copies(features)
    if tie.kind == TRAITS:
        return exact_copies(columns[tie.columns])
    return subjects_of(columns[tie.column])


def subjects_of(values: pd.Series) -> np.ndarray:
    """A row with a blank is a subject of its own."""
    codes = pd.factorize(values.mask(values == ""))[0]
    blanks = np.flatnonzero(codes < 0)
    codes[blanks] = codes.max() + 1 + np.arange(len(blanks))
    return codes


def times_of(values: pd.Series) -> pd.Series:
    """A row with a blank counts as the earliest, so it is trained on and never scored."""
    return values.fillna(values.min())


def joined(groupings: Iterable[np.ndarray]) -> np.ndarray:
    """The finest groups that split none of these."""
    leaders = [np.unique(groups, return_index=True)[1][groups] for groups in groupings]
    count = len(leaders[0])
    rows = np.tile(np.arange(count), len(leaders))
    links = scipy.sparse.coo_array((np.ones(len(rows)), (rows, np.concatenate(leaders))), shape=(count, count))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1]
