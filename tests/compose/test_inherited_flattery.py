"""Runs that are made from another's choices keep its correction for having chosen."""

import numpy as np
import pandas as pd
import pytest

from workbench.jobs.blend import run_blend
from workbench.jobs.refit import run_refit

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("flattery")]

QUIET = {"tracking": False}


def rows(seed):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.normal(size=(150, 6))).add_prefix("x")
    return frame.assign(y=frame["x0"] + np.sin(2 * frame["x1"]) + generator.normal(0, 0.7, 150))


def flattery_of(summary):
    return abs(summary["validation_score"] - summary["expected_score"])


@pytest.fixture(scope="module")
def run(search, tmp_path_factory):
    out = tmp_path_factory.mktemp("flattery") / "run"
    found = search(rows(0), learners="linear,lightgbm,knn", combiners="weights,mean", trials=10, out=out)
    assert flattery_of(found.summary) > 0.005
    return found


def test_a_point_that_validates_worse_promises_no_more_in_this_metric_or_another(run, runtime):
    name = run.compositions.sort_values("validation_score")["name"].iloc[-1]
    point = run_blend([run.folder], None, QUIET, runtime, name).summary
    assert point["validation_score"] > run.summary["validation_score"]
    assert flattery_of(point) >= 0.999 * flattery_of(run.summary)

    def share(summary):
        return flattery_of(summary) / abs(summary["validation_score"] - summary["baseline_score"])

    in_r2 = run_blend([run.folder], None, QUIET | {"metric": "r2"}, runtime, name).summary
    assert share(in_r2) >= 0.999 * share(run.summary)


def test_a_refit_owes_it_only_for_the_old_rows_and_hands_it_on_to_a_blend(run, runtime):
    same, fresh = (run_refit(run.folder, rows(seed), QUIET, runtime) for seed in (0, 1))
    assert flattery_of(same.summary) >= 0.999 * flattery_of(run.summary)
    assert flattery_of(fresh.summary) < flattery_of(run.summary)
    assert flattery_of(run_blend([same.folder], None, QUIET, runtime).summary) >= 0.999 * flattery_of(run.summary)
