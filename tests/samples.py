"""Tables with a known signal, and ways to fit one plugin in the test's own process."""

from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packaging.version import Version

from workbench import Metric, Task
from workbench.fitting.learner import seeded
from workbench.fitting.proposal import build_with, preset_for

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "breast_cancer.csv"


def needs(library, least):
    """A mark for what an older version, which we allow, cannot do."""
    return pytest.mark.skipif(Version(version(library)) < Version(least), reason=f"it needs {library} {least}")


def table(kind="binary", rows=240, seed=0):
    """`size` matters most, then `colour`. `noise` does not matter, and has blanks."""
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": generator.normal(size=rows).round(3),
            "colour": generator.choice(["red", "green", "blue"], rows),
            "noise": np.where(generator.random(rows) < 0.1, np.nan, generator.normal(size=rows).round(3)),
        }
    )
    signal = 2 * frame["size"] + 1.5 * (frame["colour"] == "red") + generator.normal(0, 0.4, rows)
    if kind == "regression":
        return frame.assign(outcome=(signal + 20).round(3))
    if kind == "binary":
        return frame.assign(outcome=np.where(signal > 1, "yes", "no"))
    return frame.assign(outcome=np.select([signal < -0.5, signal < 1.5], ["low", "middle"], "high"))


def task_for(X, y):
    classes = 0 if y.dtype.kind == "f" else y.max() + 1
    kind = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    metric = Metric("any", np.mean, needs="labels" if classes else "values")
    return Task(kind=kind, n_rows=len(y), n_columns=X.shape[1], n_classes=classes, metric=metric, seed=0)


def built(role, name, task, **settings):
    """What the bundled plugin builds from its first preset, with these settings on top."""
    record = getattr(import_module(f"workbench_plugins.{role}s.{name}"), f"workbench_{role}s")()[0]
    return seeded(build_with(record.build, {**preset_for(record.presets, task, 0), **settings}, task), 0)


def fitted(name, X, y, **settings):
    return built("learner", name, task_for(X, y), **settings).fit(X, y)
