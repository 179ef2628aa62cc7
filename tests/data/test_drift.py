import numpy as np
import pandas as pd
import pytest

from workbench.data.drift import drifted


def test_drift_is_found_in_every_kind_of_column_and_not_in_like_rows():
    def rows(seed, shift):
        generator = np.random.default_rng(seed)
        return pd.DataFrame(
            {
                "flag": (generator.random(2000) < 0.03 + shift) * 1.0,
                "blanks": np.where(generator.random(2000) < shift, np.nan, 1.0),
                "level": pd.Categorical(np.where(generator.random(2000) < shift, "new", "old")),
                "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(generator.random(2000) + shift, "D"),
                "steady": generator.normal(size=2000),
            }
        )

    assert drifted(rows(0, 0), rows(1, 0)) == []
    distances = {one["column"]: one["distance"] for one in drifted(rows(0, 0), rows(1, 0.3))}
    assert distances == pytest.approx(dict.fromkeys(["flag", "blanks", "level", "day"], 0.3), abs=0.04)
