import numpy as np
import pandas as pd
import pytest

from workbench.data.cells import TEXT
from workbench.data.columns.bins import CROWD, rounded
from workbench.model.background import ROWS, background_of


def made_for(frame, predictions):
    return background_of(frame, np.arange(len(frame)), np.asarray(predictions, float)[:, None])


def normal(rows, columns=3):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("x")


def flag(rows, share, seed=1):
    return (np.random.default_rng(seed).permutation(rows) < share * rows).astype(float)


def assert_same_mean_effects(frame, effects, tolerance):
    """`effects` gives, from any rows, what each of some columns adds to their predictions."""

    def all_effects(rows):
        return np.column_stack([rows["x0"], 0.5 * rows["x1"], *effects(rows)])

    background = made_for(frame, all_effects(frame).sum(axis=1))
    assert len(background.rows) <= ROWS and background.weights.sum() == pytest.approx(1)
    assert background.weights @ all_effects(background.rows) == pytest.approx(
        all_effects(frame).mean(axis=0), abs=tolerance
    )


@pytest.mark.parametrize(
    ("rows", "columns", "share"), [(2000, 3, 0.02), (2000, 3, 0.005), (100, 3, 0.02), (2000, 150, 0.01)]
)
def test_a_rare_flag_gets_its_share(rows, columns, share):
    frame = normal(rows, columns).assign(rare=flag(rows, share))
    assert_same_mean_effects(frame, lambda rows: [0.6 / share * rows["rare"]], 0.06)


def test_a_dozen_rare_flags_each_get_their_share():
    flags = {f"rare{index}": flag(4000, 0.005 + 0.002 * index, index) for index in range(12)}
    assert_same_mean_effects(normal(4000).assign(**flags), lambda rows: [30 * rows[name] for name in flags], 0.02)


def test_rare_levels_blanks_and_long_tails_get_their_share():
    generator = np.random.default_rng(1)
    frame = normal(3000).assign(
        level=pd.Categorical(generator.choice(list("abcdefghijkl"), 3000, p=[0.01, 0.005, *[0.0985] * 10])),
        gappy=np.where(flag(3000, 0.01), np.nan, generator.normal(size=3000)),
        amount=generator.lognormal(0, 2, 3000),
    )

    def effects(rows):
        levels = 40 * (rows["level"] == "a") + 60 * (rows["level"] == "b")
        return [levels, -40 * rows["gappy"].isna(), rows["amount"] / 10]

    assert_same_mean_effects(frame, effects, 0.06)


def test_the_rows_that_have_no_predictions_count_too():
    frame = normal(4000).assign(rare=np.append(flag(1000, 0.01), flag(3000, 0.03)))
    background = background_of(frame, np.arange(1000), (frame["x0"] + 30 * frame["rare"]).to_numpy()[:1000, None])
    assert background.weights @ background.rows["rare"] == pytest.approx(0.025, abs=0.002)


def test_columns_that_go_together_still_do_and_others_do_not():
    frame = normal(2000, 4).assign(twin=lambda rows: rows["x0"] + 0.1 * rows["x3"])
    background = made_for(frame, frame["x1"] + frame["x0"] * frame["x2"])
    covariances = pd.DataFrame(
        np.cov(background.rows.T, aweights=background.weights, bias=True), frame.columns, frame.columns
    )
    assert covariances.at["x0", "twin"] > 0.95 * covariances.at["x0", "x0"] > 0.6
    assert abs(covariances.at["x0", "x2"]) < 0.1


@pytest.mark.parametrize("rows", [10, 45, 1000])
def test_no_cell_is_one_rows_number_date_or_text(rows):
    frame = normal(rows).assign(
        counter=np.arange(rows, dtype=float),
        lone=np.where(np.arange(rows) == 3, 4711.13, 0),
        once=np.where(np.arange(rows) == 3, 1234.5, np.nan),
        day=pd.date_range("2024-01-01", periods=rows, unit="us"),
        note=pd.array([f"word{row} of note" for row in range(rows)], TEXT),
    )
    background = made_for(frame, frame["x0"] + frame["lone"]).rows
    assert background.dtypes.equals(frame.dtypes)
    for name, cells in frame.items():
        counts = cells.value_counts()
        assert not background[name].isin(counts.index[counts < CROWD]).any(), name
    assert set("".join(background["note"])) == {"x", " "}


@pytest.mark.parametrize(("rows", "columns"), [(300, 7), (12, 2), (2000, 3)])
def test_among_coarse_columns_a_row_is_a_crowds_or_no_ones(rows, columns):
    frame = (normal(rows, columns) > 0.3).astype(float)
    frame["level"] = pd.Categorical(np.random.default_rng(1).choice(["a", "b", None], rows))
    background = made_for(frame, frame["x0"] + frame["x1"])
    holders = [len(frame.merge(background.rows[row : row + 1])) for row in range(len(background.rows))]
    assert all(count == 0 or count >= CROWD for count in holders)
    if rows > 100:
        assert background.weights @ background.rows["x0"] == pytest.approx(frame["x0"].mean(), abs=0.01)


def test_where_every_mixture_is_someones_the_background_is_blank():
    frame = pd.DataFrame({"level": pd.Categorical(list("aabbccddee"))})
    assert made_for(frame, np.arange(10)).rows["level"].isna().tolist() == [True]


def test_numbers_for_charts_are_rounded_by_their_spread_and_not_by_their_size():
    numbers = 1e9 + np.array([-1.23456, 0, 2.34567, 987654.321, np.nan])
    assert rounded(numbers)[:4] - 1e9 == pytest.approx([-1.23, 0, 2.35, 988000])
