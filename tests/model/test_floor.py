import numpy as np
import pandas as pd
import pytest

import workbench

GENERATOR = np.random.default_rng(0)
X = pd.DataFrame(GENERATOR.normal(size=(400, 2)), columns=["a", "b"])
LINE = X["a"] + GENERATOR.normal(0, 0.3, 400)


@pytest.mark.parametrize(
    ("y", "has_floor"), [(np.maximum(LINE - 0.5, 0), True), (np.exp(LINE), True), (LINE + 5, False)]
)
def test_predictions_and_intervals_keep_to_a_plain_floor_and_to_no_other(search, y, has_floor):
    run = workbench.load(search(X.assign(y=y), learners="linear", trials=1).folder)
    new = X.assign(a=X["a"] * 3)
    assert (run.predict_interval(new).min().min() >= 0) == (run.predict(new, member="linear-1").min() >= 0) == has_floor
    assert any("Zero is plainly a floor" in warning for warning in run.summary["warnings"]) == has_floor
