"""A typed table as plain numbers, for rough measures that any kind of column can take part in."""

import numpy as np
import pandas as pd


def ranks_of(table: pd.DataFrame) -> np.ndarray:
    """Each column as numbers from 0 to 1, in the order of its values. Blanks come below them all."""
    ranks = np.empty(table.shape, order="F")
    for place, (_, values) in enumerate(table.items()):
        codes = pd.factorize(values, sort=True)[0] + 1
        counts = np.bincount(codes)
        ranks[:, place] = (counts.cumsum() - counts / 2)[codes] / len(codes)
    return ranks
