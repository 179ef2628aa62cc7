import numpy as np
import pandas as pd
import pytest

from samples import table
from workbench import UserError
from workbench.jobs.blend import run_blend
from workbench.jobs.refit import run_refit


def with_copies(rows=600, seed=0):
    """The three strongest columns are nearly one."""
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.normal(size=(rows, 8))).add_prefix("x")
    frame["shop"] = generator.choice(list("abc"), rows)
    frame["note"] = [" ".join(generator.choice(list("defghijk"), 5)) for _ in range(rows)]
    frame[["copy1", "copy2"]] = frame[["x0"]].to_numpy() + generator.normal(0, 0.05, (rows, 2))
    signal = 4 * frame["x0"] + frame["x1"] ** 2 + 2.5 * (frame["shop"] == "a")
    return frame.assign(outcome=signal + generator.normal(0, 0.3, rows))


@pytest.mark.slow
def test_near_copies_get_one_seat_and_the_model_needs_no_other_columns_ever_after(search, runtime):
    further = {"test": with_copies(seed=2).drop(columns="outcome"), "evaluate_on": with_copies(seed=3)}
    run = search(with_copies(), max_columns=3, out="run", has_report=True, slice_by="x5", **further)
    chosen, curve = (run.summary["column_selection"][key] for key in ("columns", "curve"))
    assert (chosen[0] in ("x0", "copy1", "copy2"), set(chosen[1:])) == (True, {"x1", "shop"})
    assert [one["columns"] for one in curve] == [1, 2, 3, 4, 5, 12]
    assert curve[0]["score"] > 1.3 * curve[2]["score"] < 1.5 * curve[-1]["score"]
    assert 'id="score_by_columns"' in (run.folder / "report.html").read_text("utf-8")
    assert set(pd.read_csv(run.folder / "tables/scores_by_column.csv")["column"]) == {"x5"}
    new = with_copies(seed=1)[[*chosen, "outcome"]]
    later = [
        run,
        run_blend([run.folder], None, {"tracking": False}, runtime),
        run_refit(run.folder, with_copies(seed=4)[list(new)], {"tracking": False}, runtime),
        search(with_copies(), out="run", resume=True),
    ]
    assert all(one.summary["column_selection"]["columns"] == chosen and one.evaluate(new) < 0.9 for one in later)
    with pytest.raises(UserError, match="would break its --max-columns"):
        run_blend([run.folder, search(with_copies()).folder], None, {"tracking": False}, runtime)


@pytest.mark.slow
def test_kept_columns_take_their_seats_first_and_constraints_on_others_are_moot(search):
    options = {"max_columns": 2, "keep": "NOTE", "monotone": "x7=+", "holdout": 0.3}
    summary = search(with_copies(), drop="copy1,copy2", **options).summary
    assert (summary["column_selection"]["columns"], summary["monotone"]) == (["note", "x0"], None)
    assert any("--max-columns left out 'x7'" in one for one in summary["warnings"])


@pytest.mark.slow
def test_choosing_among_many_columns_of_noise_promises_nothing(search):
    generator = np.random.default_rng(0)
    noise = pd.DataFrame(generator.normal(size=(200, 300))).add_prefix("x").assign(y=generator.integers(2, size=200))
    summary = search(noise, metric="roc_auc", max_columns=4).summary
    assert summary["validation_score"] > 0.62
    assert abs(summary["expected_score"] - 0.5) < min(0.08, 2 * summary["standard_error"])
    assert not summary["has_learnt"]


@pytest.mark.slow
def test_the_allowance_for_choosing_follows_a_new_metric_and_lapses_on_new_rows(search, runtime):
    def drawn(seed):
        X = pd.DataFrame(np.random.default_rng(seed).normal(size=(400, 40))).add_prefix("x")
        return X.drop(columns="x1").assign(y=(X["x0"] + X["x1"] > 0).astype(int))

    run = search(drawn(0), cost="fn=5000,fp=1000", max_columns=5)
    blended = run_blend([run.folder], None, {"tracking": False, "metric": "roc_auc"}, runtime).summary
    assert blended["column_selection"]["optimism"] > 0
    assert 0.7 < blended["expected_score"] < blended["validation_score"]
    assert run_refit(run.folder, drawn(1), {"tracking": False}, runtime).summary["column_selection"]["optimism"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "size"}, "--max-columns must be 1 or more"),
        ({"keep": "sise", "max_columns": 2}, "Did you mean 'size'"),
    ],
)
def test_a_wrong_keep_is_refused(search, options, message):
    with pytest.raises(UserError, match=message):
        search(table(), **options)
