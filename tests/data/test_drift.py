import numpy as np
import pandas as pd
import pytest

from workbench.data.drift import drifted


def test_drift_is_found_in_every_kind_of_column_and_not_in_like_rows():
    known = np.random.default_rng(0).integers(2500, size=2000)

    def rows(seed, shift):
        generator = np.random.default_rng(seed)
        customers = pd.Series(generator.integers(2500, size=2000))  # nearly half of fresh ones are unseen
        return pd.DataFrame(
            {
                "flag": (generator.random(2000) < 0.03 + shift) * 1.0,
                "blanks": np.where(generator.random(2000) < shift, np.nan, 1.0),
                "level": pd.Categorical(np.where(generator.random(2000) < shift, "new", "old"), ["new", "old"]),
                "customer": pd.Categorical(customers.where(customers.isin(known)), np.unique(known)),
                "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(generator.random(2000) + shift, "D"),
                "steady": generator.normal(size=2000),
            }
        )

    assert drifted(rows(0, 0), rows(1, 0)) == []
    distances = {one["column"]: one["distance"] for one in drifted(rows(0, 0), rows(1, 0.3))}
    assert distances == pytest.approx(dict.fromkeys(["flag", "blanks", "level", "day"], 0.3), abs=0.04)


@pytest.mark.parametrize("rows", [12, 40, 300])
def test_false_alarms_are_rare_on_few_rows_too(rows):
    def drawn(count, generator):
        levels = pd.Categorical.from_codes(np.minimum(generator.geometric(0.5, count), 12), range(13))
        return pd.DataFrame(
            {"number": generator.normal(size=count), "count": generator.poisson(1, count) * 1.0, "level": levels}
        )

    generators = map(np.random.default_rng, range(100))
    assert sum(bool(drifted(drawn(500, one), drawn(rows, one))) for one in generators) <= 2
