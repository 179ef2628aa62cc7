"""A data frame of numbers and categories, with missing cells left missing: for boosters."""

from typing import Self

import numpy as np
import pandas as pd

from workbench import View, hookimpl
from workbench_plugins.views._columns import with_dates_as_numbers


class Native:
    def fit(self, table: pd.DataFrame, y: np.ndarray) -> Self:
        return self

    def transform(self, table: pd.DataFrame) -> pd.DataFrame:
        return with_dates_as_numbers(table)


@hookimpl
def workbench_views() -> list[View]:
    return [View("native", lambda task: Native())]
