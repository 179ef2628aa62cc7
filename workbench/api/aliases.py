"""Names for the types that several layers pass to each other."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import scipy.sparse

Json: TypeAlias = dict[str, Any]  # an object that is read from JSON, or will be written as JSON
ReadOnlyJson: TypeAlias = Mapping[str, Any]
Summary: TypeAlias = Mapping[str, Any]  # the contents of a run's summary.json
Matrix: TypeAlias = "np.ndarray | pd.DataFrame | scipy.sparse.csr_array"  # what a view makes of a table
