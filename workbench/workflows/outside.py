"""Predictions that were made elsewhere: reading them, and checking that they are for our rows and folds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from workbench.api.errors import UserError, listed
from workbench.api.records import NAME
from workbench.data.cells import as_text, to_numbers
from workbench.data.dataset import Dataset
from workbench.data.dialect import Sheet
from workbench.data.inference import IDENTIFIER
from workbench.data.marks import file_decimal
from workbench.data.problem import Problem
from workbench.data.reading import read_sheet
from workbench.data.target import Target
from workbench.model.scoring import constant_guess, to_fitting_scale
from workbench.workflows.submission import class_columns, places_of

ROW, FOLD = "row", "fold"
IN_SAMPLE = 0.75  # of the loss of our own best average, which an honest rival seldom goes below
ROUNDING = 0.02  # of a row's probabilities in all


@dataclass(frozen=True)
class Addition:
    name: str
    files: list[Path]


def additions(flags: Sequence[str], form: str, most_files: int) -> list[Addition]:
    """From texts such as NAME=FILE,FILE. `form` shows the user what is expected."""
    found: list[Addition] = []
    for text in flags:
        name, _, rest = text.partition("=")
        files = [rest] if most_files == 1 or Path(rest).is_file() else rest.split(",")
        if not NAME.fullmatch(name) or not all(files) or len(files) > most_files:
            raise UserError(f"--add takes {form}, with letters, digits, '_', '.' and '-' in NAME, not {text!r}.")
        if name in [one.name for one in found]:
            raise UserError(f"--add names {name!r} twice.")
        found.append(Addition(name, list(map(Path, files))))
    return found


def row_keys(dataset: Dataset) -> pd.DataFrame:
    """What tells the training rows apart in an exported file."""
    ids = {dataset.identifier: dataset.asides["id"]} if dataset.identifier else {}
    return pd.DataFrame({ROW: dataset.asides["row"]} | ids)


def fold_numbers(problem: Problem) -> np.ndarray:
    """For each row, the split that tests it, or -1."""
    folds = np.full(len(problem.y), -1)
    for fold, split in enumerate(problem.splits):
        folds[split.test] = fold
    return folds


def read_out_of_fold(path: Path, dataset: Dataset, problem: Problem, fold_column: str | None) -> np.ndarray:
    """For the scored rows, on the fitting scale."""
    sheet, keys, target = read_sheet(path), row_keys(dataset), dataset.target
    if key := next((name for name in keys.columns[::-1] if name in sheet.cells), None):
        places = places_of(keys[[key]].iloc[problem.scored], sheet.cells[[key]], "the run's rows", sheet.name)
    elif len(sheet.cells) in (len(keys), len(problem.scored)):
        places = problem.scored if len(sheet.cells) == len(keys) else np.arange(len(problem.scored))
    else:
        raise UserError(
            f"The rows do not match: {sheet.name} has {len(sheet.cells):,}, and the run has {len(keys):,}. "
            f"Give it a column {listed(keys)}, as `workbench export` writes."
        )
    cells, folds = sheet.cells.iloc[places], [name for name in sheet.cells if _is_fold(name, fold_column)]
    for name in folds:
        pairs = pd.DataFrame({"ours": fold_numbers(problem)[problem.scored], "theirs": cells[name].to_numpy()})
        if len(pairs.drop_duplicates()) != pairs.nunique().min():
            raise UserError(
                f"{sheet.name} was made on different folds than the run, and blending it would leak. Train it on those "
                "that `workbench export` writes, or search on yours with --fold-column."
            )
    values, has_truth = _values(sheet, cells.drop(columns=[*folds, *keys.filter(list(cells))]), target)
    if has_truth:
        truth = target.encode(cells[target.name], file_decimal(sheet, [target.name]))
        if (wrong := ~np.isclose(truth, dataset.y[problem.scored], 1e-4)).any():
            raise UserError(f"The rows do not match: {sheet.name} has another {target.name!r} in {wrong.sum():,} rows.")
    return _on_fitting_scale(values, problem.task.metric.log_target)


def read_for_rows(path: Path, rows: Sheet, target: Target, log_target: bool) -> np.ndarray:
    """For the rows of another file: matched by an id that both have, or else by their order."""
    sheet = read_sheet(path)
    keys = [name for name in sheet.cells if name in rows.cells and name != target.name]
    if keys:
        cells = sheet.cells.iloc[places_of(rows.cells[keys], sheet.cells[keys], f"the rows of {rows.name}", sheet.name)]
    elif len(cells := sheet.cells) != len(rows.cells):
        raise UserError(f"The rows do not match: {sheet.name} has {len(cells):,}, and {rows.name} {len(rows.cells):,}.")
    return _on_fitting_scale(_values(sheet, cells.drop(columns=keys), target)[0], log_target)


def doubt(name: str, predictions: np.ndarray, problem: Problem, our_loss: float) -> str | None:
    """A warning, if these do not look like out-of-fold predictions of these rows."""
    truth = problem.truth
    if (loss := truth.mean_loss(predictions)) < IN_SAMPLE * our_loss:
        return (
            f"The predictions of {name} look in-sample: their loss is {loss:.3g}, against {our_loss:.3g} for the run's "
            "own members. If its model was trained on these rows, the blend and its score are both wrong."
        )
    if our_loss < (chance := truth.mean_loss(constant_guess(problem))) * 0.9 and loss > chance:
        return f"The predictions of {name} are worse than a constant guess. Are their rows and classes in order?"
    return None


def _is_fold(name: str, fold_column: str | None) -> bool:
    return name == fold_column or bool(re.fullmatch(r"(?i)(k|cv)?[ _]?fold([ _]?id)?", name))


def _values(sheet: Sheet, cells: pd.DataFrame, target: Target) -> tuple[np.ndarray, bool]:
    """The predictions, with a column for each class; and whether a column of true targets stands beside them."""
    by_class = {label: name for name, label in class_columns(list(cells), target).items()}
    others = [name for name in cells if name != target.name and not IDENTIFIER.fullmatch(name)]
    names = [by_class[label] for label in target.classes] if by_class else others or list(cells.filter([target.name]))
    if not by_class and (len(names) != 1 or len(target.classes) > 2):
        expected = f"a column for each of {listed(target.labels)}" if len(target.classes) > 2 else "one column"
        raise UserError(f"{sheet.name} should have {expected} of predictions, but has {listed(names) or 'none'}.")
    decimal = file_decimal(sheet, names)
    values = np.column_stack([to_numbers(cells[name], decimal) for name in names])
    if (faulty := ~np.isfinite(values).all(axis=1)).any():
        example = as_text(cells[names[0]])[faulty].iloc[0]
        raise UserError(f"{sheet.name} has no number in {faulty.sum():,} rows that need one, such as {example!r}.")
    if not target.classes:
        return values, target.name in cells and names != [target.name]
    if not by_class:
        is_negative = names[0].removeprefix("proba_") == str(target.classes[0])
        values = np.column_stack([1 - values, values])[:, :: -1 if is_negative else 1]
    if values.min() < 0 or np.abs(values.sum(axis=1) - 1).max() > ROUNDING:
        raise UserError(f"{sheet.name} does not hold probabilities: each is from 0 to 1, and a row's add up to 1.")
    # Beside proba_ columns, one named after the target holds predicted labels, as `workbench predict` writes them.
    has_truth = target.name in cells and names != [target.name] and not names[0].startswith("proba_")
    return values / values.sum(axis=1, keepdims=True), has_truth


def _on_fitting_scale(values: np.ndarray, log_target: bool) -> np.ndarray:
    return to_fitting_scale(log_target, np.maximum(values, 0) if log_target else values)
