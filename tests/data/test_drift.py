from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from saving import trained, typed
from workbench.data.columns.drift import Histogram, drifted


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


DRAWS = {
    "number": lambda generator, rows: generator.lognormal(size=rows),
    "few values": lambda generator, rows: generator.poisson(2, rows) / 10,
    "boolean": lambda generator, rows: (generator.random(rows) < 0.3) * 1.0,
    "blanks": lambda generator, rows: np.where(generator.random(rows) < 0.3, np.nan, generator.random(rows)),
    "date": lambda generator, rows: np.datetime64("2024-01-01", "s") + generator.integers(10**7, size=rows),
    "text": lambda generator, rows: np.char.multiply("a", generator.poisson(30, rows)),
    "few levels": lambda generator, rows: generator.binomial(3, 0.4, rows),
    "many levels": lambda generator, rows: generator.zipf(1.3, rows),
}


def p_values(kind, old_rows, new_rows, count, histogram_of=Histogram.of):
    generator, found = np.random.default_rng(0), []
    for _ in range(count):
        old, new = (pd.Series(DRAWS[kind](generator, rows)) for rows in (old_rows, new_rows))
        if kind.endswith("levels"):
            dtype = pd.CategoricalDtype(old.unique())
            old, new = old.astype(dtype), new.where(new.isin(old)).astype(dtype)
        found.append(Histogram(**asdict(histogram_of(old))).compare(new)[1])
    return np.array(found)


def assert_near_uniform(found):
    assert (found < 0.01).mean() < 0.03
    assert 0.03 < (found < 0.1).mean() < 0.17
    assert 0.35 < (found < 0.5).mean() < 0.65


@pytest.mark.parametrize("kind", DRAWS)
def test_p_values_are_near_uniform_when_nothing_has_changed(kind):
    sizes = [(20, 2000), (200, 2000), (2000, 20), (500, 500)]
    assert_near_uniform(np.concatenate([p_values(kind, *rows, count=50) for rows in sizes]))


def as_in_format_3(cells):
    """Each decile is a row's value, with a bin of its own."""
    deciles = np.unique(np.sort(cells)[len(cells) * np.arange(1, 10) // 10])
    bins = np.searchsorted(deciles, cells, "right") + np.searchsorted(deciles, cells)
    return Histogram(deciles.tolist(), np.bincount(bins, minlength=2 * len(deciles) + 2).tolist())


@pytest.mark.parametrize("kind", ["number", "few values"])
def test_so_are_those_of_histograms_in_former_formats(kind):
    assert_near_uniform(p_values(kind, 200, 5000, 200, as_in_format_3))


@pytest.mark.parametrize("histogram_of", [Histogram.of, as_in_format_3])
def test_precision_is_no_drift_but_a_move_between_the_values_is(histogram_of):
    cells = pd.Series(np.random.default_rng(0).choice([0.1, 0.2, 0.3, 0.4], 400))
    single = cells.astype("float32").astype(float)
    assert histogram_of(cells).compare(single) == histogram_of(single).compare(cells) == pytest.approx((0, 1), abs=0.01)
    distance, p_value = histogram_of(cells).compare(cells.replace(0.2, 0.25))
    assert distance == pytest.approx(0.25, abs=0.05) and p_value < 1e-9


def test_a_change_that_single_precision_would_hide_is_found():
    cells = pd.Series(1e9 + np.random.default_rng(0).normal(size=300))
    assert Histogram.of(cells).compare(cells + 1)[1] < 1e-9


def test_a_few_blanks_show_in_few_rows_if_there_were_none():
    cells = pd.Series(np.random.default_rng(0).normal(size=5000))
    assert Histogram.of(cells).compare(cells[:20].mask(cells.index[:20] < 6))[1] < 1e-6


def test_a_histogram_holds_no_rows_value():
    cells = pd.Series(np.random.default_rng(0).lognormal(size=200))
    edges = Histogram.of(cells).edges
    assert len(edges) == 9 and not np.isclose(edges, cells.to_numpy()[:, None], rtol=1e-7).any()


def test_the_end_of_a_long_tail_is_not_far_outside():
    def rows(seed):
        generator = np.random.default_rng(seed)
        return pd.DataFrame({"claim": generator.lognormal(0, 2, 2000), "y": generator.normal(size=2000)})

    dataset = trained(rows(0))
    for seed in range(10):  # the first are the training rows
        assert typed(dataset, rows(seed).nlargest(20, "claim"))[1] == []
    assert "far outside" in typed(dataset, rows(1) * 1000)[1][0]
