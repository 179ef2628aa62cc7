"""Load a logged model where workbench is not installed: `load_logged.py MODEL DATA EXPECTED`."""

import os
import sys
from importlib.util import find_spec

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import mlflow
import pandas as pd

model, data, expected = sys.argv[1:]
assert not find_spec("workbench") and not find_spec("example_plugin")
answers = mlflow.pyfunc.load_model(model).predict(pd.read_csv(data), params={"proba": True})
pd.testing.assert_frame_equal(answers, pd.read_csv(expected))
