"""What every plugin must do. These jobs run in workers, and each failure says what to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from workbench.api.errors import UserError, describe
from workbench.checks.cases import Case
from workbench.portable import TOLERANCE, missing_libraries

OTHER_TURNS = (1, 7)  # a second preset if there is one, and a random draw from the search space


@dataclass(frozen=True)
class Saved:
    fitted: bytes
    outputs: np.ndarray


def check_in_one_process(case: Case) -> Saved:
    problem = case.problem
    train, test = problem.splits[0]
    with _step("Fitting", "Make `build` return an object that can be fitted on this task, or narrow `tasks=`."):
        fitted = case.fit(train, 0)
    with _step("Predicting", "Make it predict for rows that it has not seen."):
        outputs = case.apply(fitted, test)
    with _step("Fitting twice with one seed", "Keep no state between fits."):
        if not _agree(outputs, case.apply(case.fit(train, 0), test)):
            raise UserError("The results differ. Seed its randomness from `random_state`, or from `task.seed`.")
    with _step("Predicting a single row", "Do not assume a number of rows."):
        if not all(_agree(outputs[[index]], case.apply(fitted, test[[index]])) for index in range(3)):
            raise UserError("A row's result depends on the other rows. Learn any ranks or statistics in `fit`.")
    with _step("Fitting with other settings", "Narrow the search space to settings that work."):
        others = {turn: case.fit(train, turn) for turn in OTHER_TURNS}
        for other in others.values():
            case.apply(other, test)
    with _step("Looking for training rows", "Make its steps transform the rows that they were fitted on."):
        if any(case.hides_rows(one, train, turn) for turn, one in {0: fitted, **others}.items()):
            raise UserError("The fitted estimator holds some. Say so with `stores_rows=True`, or keep none.")
    if problem.task.kind == "multiclass":
        with _step("With a class missing from the fold", "Count the classes from the predictions, not from `y`."):
            case.apply(case.fit(train[problem.y[train] != problem.task.n_classes - 1], 0), test)
    if case.has_converter(fitted) and not missing_libraries() and problem.table.select_dtypes("string").empty:
        with _step("Exporting to ONNX", "Make `to_onnx` compute its result from its argument, with numpy."):
            check_export(case, fitted, test)
    return Saved(fitted, outputs)


def check_export(case: Case, fitted: bytes, rows: np.ndarray) -> None:
    expected = case.apply(fitted, rows)
    found = case.exported(fitted, rows)
    unit = case.problem.head.unit(case.problem.y)
    if found.shape != expected.shape:
        raise UserError(f"`to_onnx` gives the shape {found.shape}, not {expected.shape}.")
    if not np.allclose(found, expected, 0, TOLERANCE * unit, equal_nan=True):
        gap = np.nanmax(np.abs(found - expected))
        raise UserError(f"The results differ by up to {gap:.2g}. Make `to_onnx` give the same as its method does.")


def check_in_a_new_process(case: Case, saved: Saved) -> None:
    with _step("Loading in a new process", "Keep all that it learns in attributes of the fitted object."):
        for plugin in case.plugins:
            plugin.load()
        if not _agree(saved.outputs, case.apply(saved.fitted, case.problem.splits[0].test)):
            raise UserError("The results differ. Keep all that it learns in attributes of the fitted object.")


@contextmanager
def _step(doing: str, advice: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:  # it gives advice of its own
        raise UserError(f"{doing}: {error}") from None
    except Exception as error:
        if isinstance(error, KeyError):
            advice = "If it reads columns by name, check it on your own table with --data."
        raise UserError(f"{doing}: {describe(error)[:250].rstrip('.')}. {advice}") from None


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and np.allclose(one, other, rtol=1e-3, atol=1e-4, equal_nan=True)
