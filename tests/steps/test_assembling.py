"""What is served: fits on all rows, and fold models where those are lacking or unsound."""

import math
from dataclasses import replace

import numpy as np
import pytest

from samples import table
from workbench import Learner, Metric
from workbench.checks.samples import sample_problem
from workbench.data.posing.splits import Split
from workbench.fitting.learner import Recipe
from workbench.fitting.member import Member
from workbench.fitting.refit import refit_offer, refit_seconds
from workbench.jobs.blend import run_blend
from workbench.model.calibration import Calibration
from workbench.runs.opening import open_run_model
from workbench.store.events import read_events

ROWS = 300


def witness(astray_from=math.inf):
    """A line that notes how many rows it saw, and on so many goes astray."""

    class Witness:
        def fit(self, X, y):
            self.rows_ = len(y)
            self.slopes_ = np.linalg.lstsq(np.column_stack([X, np.ones(len(y))]), y, rcond=None)[0]
            self.slopes_[-1] += 3 * y.std() * (len(y) >= astray_from)
            return self

        def predict(self, X):
            return X @ self.slopes_[:-1] + self.slopes_[-1]

    return Learner("witness", lambda trial, task: Witness())


def rows_seen(run):
    (member,) = open_run_model(run.folder).graph.members
    return [fitted.estimator.rows_ for fitted in member.fitted]


@pytest.mark.parametrize(
    ("options", "fits"), [({}, 2), ({"max_latency_ms": 1e4}, 1), ({"max_predict_ms": 1e4}, 1), ({"holdout": 0.2}, 1)]
)
def test_a_chosen_member_learns_again_from_all_rows(search, options, fits):
    run = search(table("regression", rows=ROWS), learners=[witness()], trials=1, **options)
    assert rows_seen(run) == [ROWS] * fits


@pytest.mark.parametrize(("options", "seen"), [({}, [200] * 3), ({"holdout": 0.2}, [240])])
def test_a_refit_that_goes_astray_is_not_served(search, options, seen):
    run = search(table("regression", rows=ROWS), learners=[witness(astray_from=ROWS)], trials=1, **options)
    assert rows_seen(run) == seen


def test_a_blend_fits_nothing_that_its_source_has_fitted(search, runtime):
    data = table("regression", rows=ROWS)
    run = search(data, learners="mlp", trials=1, settings={"mlp": {"length": 0.1}})
    blended = run_blend([run.folder], None, {}, runtime)
    assert [one for one in read_events(run.folder) if one["event"] == "refit"]
    assert not [one for one in read_events(blended.folder) if one["event"] == "refit"]
    assert blended.predict(data).equals(run.predict(data))


def test_a_refit_gets_as_long_for_each_row_as_the_fold_models_had_unless_it_must_hurry():
    problem = replace(sample_problem("regression", Metric("any", np.mean, needs="values")), fits_for_folds=1)
    folds = len(problem.splits)
    seconds = {"training_seconds": 2.0 * (folds - 1), "offered_seconds": 10.0 * (folds - 1)}
    member = Member("one", Recipe("one", {}, "dense", 0), np.zeros(1), Calibration(), 1, 1, **seconds)
    assert refit_offer(problem, member, 2.4) == refit_offer(problem, member, math.inf) == pytest.approx(10)
    assert refit_offer(problem, member, 1.5) == 1.5


@pytest.mark.parametrize(("rounds", "seconds"), [(None, 10), (500, 7.5), (5, 5), (3, 3.75)])
def test_no_time_is_kept_for_the_rounds_that_a_member_waited_after_its_best(rounds, seconds):
    rows = np.arange(5000)
    problem = sample_problem("regression", Metric("any", np.mean, needs="values"))
    problem = replace(problem, y=np.zeros(len(rows)), splits=[Split(rows[:4000], rows[4000:])])
    member = Member("one", Recipe("one", {}, "dense", 0), np.zeros(1), Calibration(), 1, 1, training_seconds=8.0)
    assert refit_seconds(problem, replace(member, rounds=rounds)) == pytest.approx(seconds)
