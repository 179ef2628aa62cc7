import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

from samples import table
from workbench import Combiner, Learner, UserError
from workbench.jobs.blend import run_blend
from workbench.jobs.refit import run_refit
from workbench.options.search import Options

WAYS = {"income": "+", "debt": "-"}


def wavy(kind="regression", rows=400, seed=0):
    """The truth itself breaks both constraints, and the numbers repeat, so that every view is tempted."""
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.uniform(0, 6, (rows, 3)).round(0) + 0.5, columns=["income", "debt", "age"])
    frame["job"] = generator.choice(list("abc"), rows)
    signal = frame["income"] - frame["debt"] + 2 * np.sin(2 * frame["income"]) + 2 * np.cos(2 * frame["debt"])
    signal += frame["income"] * (frame["age"] - 3) / 3 + generator.normal(0, 0.5, rows)
    frame.loc[::17, "income"] = np.nan
    return frame.assign(outcome=signal + 20 if kind == "regression" else np.where(signal > 0, "yes", "no"))


def broken_rows(run, **options):
    """Our own sweep, on other rows and a finer grid than the product's."""
    rows, steps, is_broken = wavy(rows=30, seed=9), np.linspace(-3, 10, 40), np.zeros(30, bool)
    for name, way in WAYS.items():
        swept = rows.loc[rows.index.repeat(len(steps))].assign(**{name: np.tile(steps, len(rows))})
        found = run.predict_proba(swept, **options)["yes"] if run.summary["classes"] else run.predict(swept, **options)
        changes = np.diff(found.to_numpy().reshape(len(rows), len(steps), -1), axis=1) * int(f"{way}1")
        is_broken |= (changes < -1e-6).any(axis=(1, 2))
    return is_broken.sum()


pytestmark = pytest.mark.filterwarnings("ignore:Many rows lie far outside")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("binary", {}),
        *(("regression", {"metric": one}) for one in ("rmse", "mae", "poisson", "mape", "rmsle")),
        ("regression", {"quantiles": [0.2, 0.8]}),
    ],
)
def test_every_bundled_plugin_that_says_so_keeps_it_on_every_view(search, catalogue, kind, options):
    task = "binary" if kind == "binary" else "regression"
    learners, combiners = (
        [one for one in catalogue.choose(role, None, task) if one.keeps] for role in ("learner", "combiner")
    )
    pinned = [{"learner": one.name} | {"view": view} for one in learners for view in one.views]
    names = {"learners": [one.name for one in learners], "combiners": [one.name for one in combiners]}
    run = search(wavy(kind), monotone=WAYS, members=pinned, trials=1, folds=2, **names, **options)
    assert (run.summary["failures"], len(run.leaderboard)) == ({}, len(pinned))
    assert [name for name in run.leaderboard["name"] if broken_rows(run, member=name)] == []
    assert broken_rows(run) == run.summary["monotone"]["broken_rows"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"metric": "mae"}, {"quantiles": [0.9]}])
def test_the_tree_stack_keeps_it_though_it_reads_the_features(search, options):
    settings = {"tree_stack": {"rounds": 120}}
    run = search(wavy(), monotone=WAYS, combiners="tree_stack", settings=settings, folds=2, **options)
    assert (run.summary["combiners"], broken_rows(run)) == (["tree_stack"], 0)


@pytest.mark.slow
def test_it_outlives_blend_refit_and_resume_and_others_may_not_join(search, runtime):
    run, free = search(wavy("binary"), monotone="INCOME=+,debt=-", out="run", has_report=True), search(wavy("binary"))
    assert "only rises with income, and only falls with debt" in (run.folder / "report.html").read_text("utf-8")
    assert broken_rows(free) > 10
    later = [
        run_blend([run.folder], None, {"tracking": False, "combiners": "tree_stack"}, runtime),
        run_refit(run.folder, wavy("binary", seed=1), {"tracking": False}, runtime),
        search(wavy("binary"), out="run", resume=True),
    ]
    assert [(one.summary["monotone"]["directions"], broken_rows(one)) for one in later] == [(WAYS, 0)] * 3
    with pytest.raises(UserError, match="not fitted under the same --monotone"):
        run_blend([run.folder, free.folder], None, {"tracking": False}, runtime)
    with pytest.raises(UserError, match="cannot be held to the run's --monotone"):
        run_blend([run.folder], {"mine": np.full(400, 0.5)}, {"tracking": False}, runtime)
    with pytest.raises(UserError, match="--monotone has changed"):
        search(wavy("binary"), out=free.folder, resume=True, monotone=WAYS)


def test_plugins_that_do_not_declare_it_are_left_out_and_those_that_lie_are_caught(search):
    class Backwards:
        def fit(self, predictions, y):
            return self

        def predict(self, predictions):
            return 40 - predictions[0]

    def neighbours(trial, task):
        return KNeighborsRegressor()

    plugins = [Learner("silent", neighbours), Learner("liar", neighbours, keeps={"monotone"})]
    combiner = Combiner("backwards", lambda trial, task: Backwards(), keeps={"monotone"})
    summary = search(wavy(), monotone=WAYS, learners=None, plugins=plugins, combiners=[combiner]).summary
    assert "does not declare" in summary["failures"]["silent"]
    assert "says that it keeps `monotone`, but breaks that" in summary["failures"]["liar"]
    assert {"mlp", "knn", "kernel_ridge"} == set(summary["monotone"]["left_out"])
    assert any("The model breaks --monotone in 'income', 'debt', for 200 of" in one for one in summary["warnings"])


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("multiclass", {"monotone": "size=+"}, "two classes, or values"),
        ("binary", {"monotone": "colour=+"}, "numbers or booleans"),
        ("binary", {"monotone": "sise=+"}, "Did you mean 'size'"),
        ("binary", {"monotone": "size"}, "COLUMN=\\+ or COLUMN=-, not 'size'"),
        ("binary", {"monotone": "size=+,size=-"}, "both directions"),
        ("binary", {"monotone": "size=+", "learners": "knn"}, "'knn' cannot be used"),
        ("binary", {"monotone": "size=+", "combiners": "gating"}, "'gating' cannot be used"),
    ],
)
def test_what_cannot_be_kept_is_refused(search, kind, options, message):
    with pytest.raises(UserError, match=message):
        search(table(kind), **options)


def test_directions_come_as_signs_or_numbers_and_names_may_hold_commas():
    assert Options(monotone="pay, net=+,debt=-1").monotone == Options(monotone={"pay, net": 1, "debt": "-"}).monotone
