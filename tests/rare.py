"""A table with a rare class."""

import numpy as np
import pandas as pd


def rare_class(rows, seed=0):
    """8% of the rows are positive: a third of those with `x` over 1, and 3% of the others."""
    generator = np.random.default_rng(seed)
    x, z = generator.normal(size=(2, rows))
    return pd.DataFrame({"x": x, "z": z, "y": (generator.random(rows) < 0.03 + 0.3 * (x > 1)).astype(int)})
