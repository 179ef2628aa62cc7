"""A competition's submission: its columns and row order, settled before there is a model to fill them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from workbench.api.errors import UserError, listed
from workbench.data.files.dialect import Sheet
from workbench.data.names import column_meant, renamed
from workbench.data.posing.target import Label, Target
from workbench.exchange.matching import indices_by_values, indices_of


@dataclass(frozen=True)
class SubmissionTemplate:
    ids: pd.DataFrame  # the columns that are copied, in the rows' final order
    order: np.ndarray  # for each row, its index in the test file
    sources: dict[str, str]  # for each header that is to be filled, the column of `predict --proba` that fills it
    headers: list[str]
    notes: Sequence[str] = ()

    @classmethod
    def plain(cls, test: Sheet, target: Target, identifier: str | None, wants_probabilities: bool) -> Self:
        ids = test.cells[[name for name in test.cells if name == identifier]].reset_index(drop=True)
        sources = {target.name: _only_column(target, wants_probabilities)}
        if target.quantiles:
            sources = {name: name for name in target.value_names}
        elif wants_probabilities and len(target.classes) > 2:
            sources = {f"proba_{label}": f"proba_{label}" for label in target.labels}
        return cls(ids, np.arange(len(test.cells)), sources, [*ids, *sources])

    @classmethod
    def like(cls, sample: Sheet, test: Sheet, target: Target, wants_probabilities: bool) -> Self:
        headers = list(sample.cells)
        by_class = class_columns(headers, target)
        keys, order = _matched_rows(sample, test, [name for name in headers if name not in (target.name, *by_class)])
        blanks = [name for name in headers if name not in keys]
        if by_class and sorted(by_class) == sorted(blanks):
            sources = {name: f"proba_{label}" for name, label in by_class.items()}
        elif target.quantiles:
            if len(blanks) != len(target.quantiles):
                raise UserError(f"Cannot fill {sample.name}: beside its ids it needs a column for each quantile.")
            ordered = target.value_names if set(blanks) == set(target.value_names) else blanks
            sources = dict(zip(ordered, target.value_names, strict=True))
        elif len(blanks) != 1:
            expected = f"one column, or one for each of {listed(target.labels)}" if target.classes else "one column"
            raise UserError(
                f"Cannot fill {sample.name}: beside its ids it needs {expected}, but has {listed(blanks) or 'none'}."
            )
        elif wants_probabilities and len(target.classes) > 2:
            raise UserError(
                f"Cannot fill {sample.name}: its one column cannot hold the probabilities of {len(target.classes)} "
                "classes. For labels, pass --submit labels."
            )
        else:
            sources = {blanks[0]: _only_column(target, wants_probabilities)}
        spare = len(test.cells) - len(np.unique(order))
        notes = [f"{sample.name} lacks {spare:,} rows of {test.name}, so the submission does too."] * bool(spare)
        return cls(sample.cells[keys].reset_index(drop=True), order, sources, headers, notes)

    def fill(self, answers: pd.DataFrame) -> pd.DataFrame:
        filled = {header: answers[source].array.take(self.order) for header, source in self.sources.items()}
        return pd.DataFrame({**self.ids, **filled})[self.headers]


def wants_probabilities(submit: str | None, scores_probabilities: bool, target: Target) -> bool:
    if submit == "probabilities" and not target.classes:
        raise UserError(f"There are no probabilities in regression: the model predicts the value of {target.name!r}.")
    return submit == "probabilities" if submit else scores_probabilities


def class_columns(headers: Sequence[str], target: Target) -> dict[str, Label]:
    """The class that each of these headers stands for, if they name every class after one prefix, as Class_1 does."""
    spellings = {str(label).lower(): label for label in target.classes}
    lower = {header.lower(): header for header in headers}
    first = next(iter(spellings), None)
    for prefix in sorted((name.removesuffix(first) for name in lower if first and name.endswith(first)), key=len):
        if all(prefix + spelling in lower for spelling in spellings):
            return {lower[prefix + spelling]: label for spelling, label in spellings.items()}
    return {}


def target_of(train: Sheet, test: Sheet, sample: Sheet | None, others: Sequence[str]) -> str | None:
    """The column that the test file lacks, if it lacks any but these others."""
    present = set(renamed(list(test.cells), train.cells.columns))
    lacking = [name for name in train.cells if name not in present and name not in others]
    named = [
        name for name in lacking if sample is not None and column_meant(name, sample.cells.columns) in sample.cells
    ]
    if len(lacking) > 1 and len(named) != 1:
        raise UserError(
            f"{test.name} lacks several columns of {train.name}: {listed(lacking)}. "
            "Name the target with --target, and leave out the others with --drop."
        )
    return next(iter(named or lacking), None)


def _only_column(target: Target, wants_probabilities: bool) -> str:
    return f"proba_{target.classes[-1]}" if wants_probabilities else target.name


def _matched_rows(sample: Sheet, test: Sheet, candidates: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The sample's id columns, and its rows' indices in the test file."""
    in_test = {name.lower(): name for name in test.cells}
    if keys := [name for name in candidates if name.lower() in in_test]:
        held = test.cells[[name if name in test.cells else in_test[name.lower()] for name in keys]]
        return keys, indices_of(sample.cells[keys], held, f"the rows of {sample.name}", test.name)
    if len(sample.cells) != len(test.cells):
        raise UserError(
            f"Cannot fill {sample.name}: it shares no id column with {test.name}, and has {len(sample.cells):,} rows "
            f"against {len(test.cells):,}."
        )
    if sample.cells.shape[1] == 1 or not candidates:
        return [], np.arange(len(test.cells))
    return [candidates[0]], indices_by_values(sample.cells[candidates[0]], sample.name, test.cells, test.name)
