"""Splits and truths of made-up targets, in which whole numbers are classes."""

from workbench.data.posing import splits
from workbench.data.posing.heads import Classes, TwoClasses, Value
from workbench.data.posing.truth import Truth


def head_of(y):
    if y.dtype.kind == "f":
        return Value("y")
    return TwoClasses("y", [0, 1]) if y.max() <= 1 else Classes("y", list(range(y.max() + 1)))


def truth_of(metric, y, weights=None):
    return Truth(head_of(y).for_metric(metric), metric, y, weights)


def make_folds(y, *arguments, **keywords):
    return splits.make_folds(head_of(y).strata(y), *arguments, **keywords)


def make_holdout(y, *arguments, **keywords):
    return splits.make_holdout(head_of(y).strata(y), *arguments, **keywords)
