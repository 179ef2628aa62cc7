"""What to tell --missing and --type, so that a table is read as a stored one was, and nothing is guessed otherwise."""

import pandas as pd

from workbench.data.cells import TEXT, is_missing
from workbench.data.columns.missing import TARGET_RATIO, Stated, spelt
from workbench.data.columns.outliers import wild_among
from workbench.data.posing.dataset import Dataset

_NOTHING_STATED = Stated({}, {})


def former_missing(dataset: Dataset) -> list[str]:
    """Items for --missing. Whatever looks like a blank but is in the table was read as real."""
    target = dataset.target
    numbers = {one.name: dataset.table[one.name].to_numpy() for one in dataset.schema.columns if one.kind == "number"}
    labels = pd.Series([str(label) for label in target.classes], dtype=TEXT)
    if not target.classes:
        numbers[target.name] = dataset.y
    elif not any(isinstance(label, str) for label in target.classes):
        numbers[target.name] = pd.Series(target.classes).to_numpy(float)
    real = {name: list(map(spelt, _NOTHING_STATED.codes_in(name, values))) for name, values in numbers.items()}
    if target.classes:
        real.setdefault(target.name, []).extend(labels[is_missing(labels)])
    else:
        real[target.name] += map(spelt, wild_among(dataset.y, TARGET_RATIO)[:1])
    return [f"{name}!={value}" for name, values in real.items() for value in values]
