"""One fitted part as a graph of its own, to check its converter."""

from dataclasses import replace

import numpy as np
import pandas as pd

from workbench.api.columns import Columns
from workbench.model.fitted import Fitted, FittedCombiner, FittedLearner
from workbench.portable.builder import ROWS, Builder, described
from workbench.portable.model import finished
from workbench.portable.parts import trace_method
from workbench.portable.tensor import Tensor
from workbench.portable.verify import run


def exported_outputs(fitted: Fitted, rows: pd.DataFrame, members: np.ndarray) -> np.ndarray:
    """What onnxruntime gives for a learner, a combiner of these members, or a view's numbers."""
    builder = Builder()
    given = Columns.of(rows)
    feeds = {"table": given.values, "members": members.transpose(1, 0, 2)}
    inputs = {name: Tensor(builder, name, (ROWS, *one.shape[1:]), float) for name, one in feeds.items()}
    table = replace(given, values=inputs["table"])
    if isinstance(fitted, FittedLearner):
        outputs = fitted.predict_matrix(fitted.matrix(table, trace_method), ROWS, trace_method)
    elif isinstance(fitted, FittedCombiner):
        outputs = fitted.predict(inputs["members"].transpose(1, 0, 2), table, trace_method)
    else:
        X = fitted.viewed(table, call=trace_method)
        outputs = X.take(X.kinds == "number").values if isinstance(X, Columns) else X
    declared = [described(name, float, one.shape) for name, one in inputs.items()]
    return run(finished(builder, declared, {"outputs": outputs}), feeds)[0]
