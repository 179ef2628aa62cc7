"""What a model is compared against: another model, or a file of predictions for the same rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from workbench.api.errors import UserError, listed
from workbench.api.records import Metric
from workbench.data.cells import TEXT, as_text, to_numbers
from workbench.data.files.dialect import Sheet, Source
from workbench.data.files.marks import file_decimal
from workbench.data.posing.head import Head
from workbench.data.posing.heads import Classes, Value
from workbench.exchange.outside import file_for_rows
from workbench.exchange.prediction_file import PredictionFile
from workbench.model.model import PLAIN, Model

UNKNOWN_CLASS = 1e-9  # the probability of a class that the rival never saw
ROUNDING = 1e-4  # of a value of the target that has been copied to a file


@dataclass(frozen=True)
class Rival:
    """Its predictions, in our model's terms. It has outputs, or labels, or both."""

    name: str
    outputs: np.ndarray | None
    labels: pd.Series | None

    @classmethod
    def of_model(cls, other: Model, target: Head, sheet: Sheet) -> Self:
        """It reads the rows in its own way, and decides by its own rule."""
        name = "the other model"
        theirs = other.target
        if (theirs.name, theirs.has_probabilities) != (target.name, target.has_probabilities):
            raise UserError(f"The other model predicts {_in_words(theirs)}, and this one {_in_words(target)}.")
        other.check(PLAIN)
        outputs = other.outputs(other.typed(replace(sheet, notes=[])))
        if isinstance(target, Classes):
            numbers = target.class_numbers(pd.Series(list(map(str, theirs.classes)), dtype=TEXT), ".").to_numpy()
            is_same = numbers[:, None] == np.arange(target.n_outputs)
            labels = pd.Series(theirs.answer_columns(outputs, other.rule)[theirs.name])
            return cls(name, outputs @ is_same + UNKNOWN_CLASS * ~is_same.any(axis=0), labels)
        if theirs.quantiles and theirs.quantiles != target.quantiles:
            raise UserError(
                f"The other model predicts the quantiles {listed(theirs.quantiles)}, and this one does not."
            )
        return cls(name, target.outputs_from(theirs.to_user_scale(outputs), theirs.output_names, name), None)

    @classmethod
    def of_file(cls, source: Source, model: Model, sheet: Sheet, rows: np.ndarray, y: np.ndarray) -> Self:
        """The file is for the whole sheet, of which `rows` have the targets `y`, on the user's scale."""
        target = model.target
        file, indices = _read(source, sheet, target)
        indices = indices[rows]
        cells = file.cells.iloc[indices].reset_index(drop=True)
        decimal = file_decimal(file.sheet, file.predictions)

        def holds_the_truth(name: str) -> bool:
            is_true = target.is_labelled(cells[name], decimal).all() and _are_classes(cells[name], target, decimal)
            return is_true and np.allclose(target.encode(cells[name], decimal), y, rtol=ROUNDING)

        first = file.predictions[0]
        if file.truth == target.name and not holds_the_truth(target.name):
            raise UserError(
                f"The rows do not match: {file.name} has other values of {target.name!r} than {sheet.name}. "
                f"That column is taken for the truth, and {first!r} for the predictions. "
                f"If {first!r} identifies the rows, give it the name that it has in {sheet.name}."
            )
        if target.classes and len(file.predictions) == 1 and _are_labels(cells[first], model, decimal):
            _check_labels(cells[first], model, decimal, file.name)
            return cls(file.name, None, cells[first])
        if file.target != target:
            raise UserError(f"{file.name} should have labels, or {target.wanted_of_predictions} of probabilities.")
        # Beside probabilities, `workbench predict` writes its labels under the target's name.
        has_labels = target.classes and target.name in cells and not holds_the_truth(target.name)
        return cls(file.name, file.outputs(indices), cells[target.name] if has_labels else None)

    def for_scoring(self, model: Model, metric: Metric) -> np.ndarray:
        """The predictions in the form that the metric needs. Mere probabilities are decided by our model's rule."""
        if self.labels is not None and metric.needs == "labels":
            _check_labels(self.labels, model, ".", self.name)
            return _decisions(self.labels, model, ".")
        if self.outputs is None:
            raise UserError(
                f"{self.name} holds labels, and {metric.name} needs probabilities. Give the rival's probabilities, as "
                "`predict --proba` writes them. Or compare decisions, with a model that has costs (`workbench blend "
                "RUN --cost ...` needs no search) or was searched with a --metric of labels, such as accuracy."
            )
        return model.target.for_scoring(self.outputs, metric, model.rule)


def _read(source: Source, sheet: Sheet, target: Head) -> tuple[PredictionFile, np.ndarray]:
    """Many classes need a column each for their probabilities, but only one for labels, as a value does."""
    try:
        return file_for_rows(source, sheet, target)
    except UserError:
        if target.takes_one_column:
            raise
        return file_for_rows(source, sheet, Value(target.name))


def _are_classes(cells: pd.Series, target: Head, decimal: str) -> bool:
    """Whether no cell holds a decision that is no class."""
    return not isinstance(target, Classes) or not target.class_numbers(cells, decimal).hasnans


def _are_labels(cells: pd.Series, model: Model, decimal: str) -> bool:
    """Whether the cells are meant as labels and not as probabilities, even if some are no label of this model."""
    is_known = _decisions(cells, model, decimal) >= 0
    others = to_numbers(cells[~is_known], decimal)
    return not others.between(0, 1).any() and bool(is_known.any() or others.isna().all())


def _check_labels(cells: pd.Series, model: Model, decimal: str, rival: str) -> None:
    unknown = as_text(cells)[_decisions(cells, model, decimal) < 0]
    if len(unknown):
        allowed = listed(model.rule.labels(model.target.classes), 30)
        raise UserError(
            f"This model cannot score {listed(unknown.unique(), 3)}, which {rival} predicts in {len(unknown):,} of "
            f"{len(cells):,} rows. The labels must be among {allowed}."
        )


def _decisions(cells: pd.Series, model: Model, decimal: str) -> np.ndarray:
    """Each cell's place among the labels that the model may decide on, or -1."""
    labels = Classes(model.target.name, model.rule.labels(model.target.classes))
    return labels.class_numbers(cells, decimal).fillna(-1).to_numpy(int)


def _in_words(target: Head) -> str:
    return f"the {'class' if target.classes else 'value'} of {target.name!r}"
