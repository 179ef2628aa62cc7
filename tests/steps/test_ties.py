"""The splits that a search takes by itself, for copies, subjects and time."""

import numpy as np
import pandas as pd
import pytest

import workbench
from samples import table
from workbench import UserError
from workbench.data.files.reading import read_sheet
from workbench.data.posing.dataset import understand
from workbench.data.posing.roles import Roles
from workbench.options.search import Options
from workbench.steps.ties import with_ties
from workbench.store.pool import Pool

TREES = {"metric": "roc_auc", "learners": "extra_trees,lightgbm"}


def noise(rows=400, columns=6, share=0.15, seed=0):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=generator.random(rows) < share)


def oversampled(jitter=0.0, times=4, **options):
    frame = noise(**options)
    copies = pd.concat([frame[frame["y"]]] * times)
    shifts = np.random.default_rng(1).normal(0, jitter, (len(copies), frame.shape[1] - 1))
    copies.iloc[:, :-1] += shifts
    return pd.concat([frame, copies], ignore_index=True)


def patients(name="patient_id", spell="P{:03}".format, spread=0.1, first=0, count=80, seed=0):
    """Eight visits each. A patient's label is arbitrary, and the features tell only who it is."""
    generator, who = np.random.default_rng(seed), np.repeat(np.arange(count), 8)
    traits = generator.normal(size=(count, 5))[who] + generator.normal(0, spread, (len(who), 5))
    frame = pd.DataFrame(traits).add_prefix("x").assign(**{name: [spell(first + one) for one in who]})
    return frame.assign(y=generator.integers(2, size=count)[who])


def visits(seed=0):
    """Only age and height tell who it is."""
    generator, who = np.random.default_rng(seed), np.repeat(np.arange(150), 5)
    age, height = generator.integers(20, 80, 150), generator.integers(150, 195, 150)
    frame = pd.DataFrame({"age": age[who], "height": height[who], "dose": generator.normal(size=750)})
    return frame.assign(y=frame["dose"] + 2 * generator.normal(size=150)[who] + generator.normal(size=750))


def stamped(frame):
    return frame.drop(columns="day").assign(date=frame["day"].dt.strftime("%Y%m%d").astype(int))


def days(rows=600, walk=1.0, seed=0):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=rows), "x": generator.normal(size=rows)})
    return frame.assign(y=walk * generator.normal(size=rows).cumsum() + frame["x"] + generator.normal(0, 0.5, rows))


def shops(effect, count=20, walk=0.0, seed=0):
    generator, shop = np.random.default_rng(seed), np.tile(np.arange(count), 60)
    frame = days(60).loc[np.repeat(np.arange(60), count)].reset_index(drop=True)
    own = effect * generator.normal(size=count)[shop] + generator.normal(size=len(shop))
    x = generator.normal(size=len(shop))
    trend = walk * np.repeat(generator.normal(size=60).cumsum(), count)
    return frame.assign(x=x, shop=[f"S{one}" for one in shop], y=x + own + trend)


def districts(seed=0):
    frame = shops(effect=1, count=40, seed=seed)
    return frame.assign(district=frame.pop("shop") + "-east")


@pytest.fixture
def ties(executor):
    def honoured(frame, *further, **flags):
        options, sheet = Options(target="y", **flags), read_sheet(frame)
        dataset = understand(sheet, options.part(Roles))
        found = with_ties(dataset, sheet, [read_sheet(one) for one in further], options, executor).preparation.ties
        return [tie.column or tie.kind for tie in found if tie.is_honoured]

    return honoured


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        pytest.param(oversampled(), "copies", id="rare rows copied"),
        pytest.param(oversampled(rows=2000, share=0.02, times=2), "copies", id="few rare rows copied"),
        pytest.param(oversampled(rows=30_000, share=0.02), "copies", id="in a large table"),
        pytest.param(oversampled().assign(id=lambda rows: rows.index), "copies", id="with ids of their own"),
        pytest.param(oversampled(jitter=0.02), "near copies", id="with a little noise"),
        pytest.param(pd.concat([days(walk=0).drop(columns="day")] * 2), "copies", id="a file joined to itself"),
        pytest.param(patients(), "patient_id", id="patients"),
        pytest.param(patients(spread=9), "patient_id", id="known by their id alone"),
        pytest.param(patients("SubjectNo", int, spread=9), "SubjectNo", id="numbered"),
        pytest.param(patients("seen", "P{}".format, spread=9), "seen", id="serial numbers"),
        pytest.param(patients("bird", lambda one: f"{one * 37:x}-{one % 7}", 0.3), "bird", id="known by their traits"),
        pytest.param(patients().drop(columns="patient_id"), "near copies", id="with no id"),
        pytest.param(patients(spell=lambda one: one if one % 9 else None, spread=9), "patient_id", id="some unnamed"),
        pytest.param(visits(), "traits", id="with no id, and few traits"),
        pytest.param(days().sample(frac=1, random_state=0).pipe(stamped), "date", id="dates as numbers"),
        pytest.param(shops(effect=1), "shop", id="shops"),
        pytest.param(days(), "day", id="a random walk"),
        pytest.param(days().sample(frac=1, random_state=0), "day", id="shuffled"),
        pytest.param(days(walk=0).assign(y=lambda rows: rows.y + rows.index / 200), "day", id="a trend"),
        pytest.param(days().assign(y=lambda rows: rows.y > rows.y.median()), "day", id="of classes"),
        pytest.param(days().assign(day=np.arange(600) // 10), "day", id="numbered days"),
        pytest.param(days().assign(day=lambda rows: rows.day.mask(rows.index % 20 == 0)), "day", id="some undated"),
        pytest.param(days(20_000), "day", id="many days"),
        pytest.param(shops(effect=1, walk=1), "day", id="the same shops every day"),
    ],
)
def test_what_flatters_random_folds_is_found(ties, frame, expected):
    assert ties(frame) == [expected]
    assert ties(frame, random_folds=True) == []


@pytest.mark.parametrize("seed", range(4))
def test_what_makes_no_difference_changes_nothing(ties, seed):
    generator = np.random.default_rng(seed)
    coarse = pd.DataFrame(generator.integers(3, size=(600, 4))).add_prefix("x")
    schooling = noise(seed=seed).assign(school=generator.integers(6, 20, 400))
    frames = {
        "repeats by chance": coarse.assign(y=coarse.sum(axis=1) > 4),
        "with an exact value": coarse.assign(y=np.sin(coarse @ [1, 3, 9, 27])),
        "a date": days(walk=0, seed=seed),
        "a weekday": days(walk=0, seed=seed).assign(y=lambda rows: rows.y + 2 * (rows.day.dt.weekday > 4)),
        "a date of birth": days(seed=seed).rename(columns={"day": "birth_date"}),
        "a shop": shops(effect=0, seed=seed),
        "a customer": noise(seed=seed, share=0.04).assign(customer_id=np.arange(400) // 4),
        "a category": districts(seed),
        "a quantity": schooling.assign(y=schooling["school"] + generator.normal(size=400)),
    }
    assert [name for name, frame in frames.items() if ties(frame)] == []


def test_a_dropped_column_still_ties_the_rows(ties):
    assert ties(patients(spread=0.4), drop="patient_id") == ["patient_id"]
    assert ties(days(), drop="day") == ["day"]


def test_a_subject_that_is_plainly_meant_as_a_feature_is_one(ties):
    assert ties(patients(spread=9)[["patient_id", "y"]]) == []
    assert ties(patients(), types={"patient_id": "category"}) == []
    assert ties(patients(), patients(first=100), types={"patient_id": "category"}) == ["patient_id"]


def test_visits_in_one_week_are_no_effect_of_time(ties):
    assert ties(patients().assign(day=pd.date_range("2021", periods=640))) == ["patient_id"]


def test_a_flag_settles_only_its_own_part(ties):
    assert ties(shops(effect=1, walk=1), group_by="shop") == ["day"]
    assert ties(shops(effect=1, walk=1), order_by="day") == []


def test_a_further_file_shows_what_new_rows_are_like(ties):
    visits, walk, copied = patients(), days(800), oversampled()
    assert ties(visits[visits.index % 8 > 0], visits[::8]) == []
    assert ties(visits, patients(first=100, seed=1)) == ["patient_id"]
    assert ties(walk[walk.index % 4 > 0], walk[::4]) == []
    assert ties(walk[:600], walk[600:]) == ["day"]
    assert ties(copied[copied.index % 5 > 0], copied[::5]) == []
    assert ties(copied, noise(seed=1)) == ["copies"]


def test_a_further_file_can_name_a_subject_or_a_time_that_nothing_else_does(ties):
    assert ties(districts(), districts().replace({"east": "west"}, regex=True)) == ["district"]
    walk = days(800).assign(day=np.arange(800) // 4)
    assert ties(walk[:600].sample(frac=1, random_state=0), walk[600:]) == ["day"]


@pytest.mark.parametrize("frame", [oversampled(), patients()], ids=["copies", "patients"])
def test_on_noise_the_score_is_chance(search, frame):
    assert search(frame, **TREES).summary["expected_score"] == pytest.approx(0.5, abs=0.12)
    assert search(frame, random_folds=True, **TREES).summary["expected_score"] > 0.9


def test_along_a_random_walk_the_score_is_of_the_right_order(search):
    frame = days(1000)
    run = search(frame[:800])
    assert 1 / 4 < run.summary["expected_score"] / run.evaluate(frame[800:]) < 4
    assert not run.drift(frame[800:]).set_index("column").loc["day", "drifted"]


def test_the_first_screen_says_which_splits_and_why(cli):
    patients().to_csv("visits.csv", index=False)
    done = cli("search", "visits.csv", "--trials", 1, "--combiners", "mean", "--jobs", 1, "--no-tracking")
    (line,) = [line for line in done.err.splitlines() if line.startswith("Splits")]
    assert "5 folds, each patient_id on one side, because patient_id repeats" in line
    assert "--random-folds" in line


@pytest.mark.slow
@pytest.mark.parametrize("frame", [oversampled(), patients(), days()], ids=["copies", "patients", "days"])
def test_the_splits_last_through_a_resume_a_blend_and_a_refit(search, frame):
    first = search(frame, out="first", learners="linear", trials=1)
    validation, columns = first.summary["validation"], list(Pool(first.folder).dataset().table)
    assert "random" not in validation
    with pytest.raises(UserError, match="start a new search"):
        search(frame, out="first", learners="linear", resume=True, random_folds=True)
    resumed = search(frame, out="first", learners="linear", trials=1, resume=True)
    for run in resumed, workbench.blend(first, jobs=1), workbench.refit(first, frame[40:], jobs=1):
        assert run.summary["validation"] == validation
        assert list(Pool(run.folder).dataset().table) == columns


@pytest.mark.slow
def test_a_refit_finds_copies_among_its_new_rows(search):
    run = search(noise(), **TREES)
    assert workbench.refit(run, oversampled(), jobs=1).summary["expected_score"] < 0.65


def test_new_patients_like_the_old_have_not_drifted(search):
    run = search(visits(), learners="linear", trials=1)
    assert "each pair of" in run.summary["validation"]
    found = pd.concat([run.drift(visits(seed)) for seed in range(1, 11)])
    assert not found["drifted"].any()
    assert 0.3 < found["p_value"].mean() < 0.7
    assert run.drift(visits(1).assign(age=lambda rows: rows["age"] + 20))["drifted"].sum() == 1


def test_a_persons_id_leaves_the_model_and_a_shop_stays(search):
    assert "patient_id" not in search(patients()).summary["importances"]
    assert "shop" in search(shops(effect=1)).summary["importances"]


def test_random_folds_do_not_go_with_time_order(search):
    with pytest.raises(UserError, match="unlike --order-by"):
        search(table(), order_by="size", random_folds=True)
