"""The column to predict: which it is, what kind of task it poses, and how it is encoded."""

import json
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from workbench.api.errors import UserError, listed, unknown_name
from workbench.data.cells import is_missing, to_booleans, to_numbers
from workbench.data.reading import as_text, is_blank
from workbench.data.schema import LARGEST_NUMBER, READABLE_SHARE

Label = str | int | float | bool

USUAL_NAMES = ("target", "label", "class", "y")
MOST_CLASSES = 1000


@dataclass(frozen=True)
class Target:
    name: str
    kind: str
    classes: list[Label] = field(default_factory=list)  # of two, the positive one is last

    @property
    def labels(self) -> list[Label]:
        """The classes in the order that users see."""
        return sorted(self.classes, key=_label_order)

    def encode(self, cells: pd.Series, decimal: str) -> np.ndarray:
        """Class numbers or values, for cells that are not blank."""
        if self.kind == "regression":
            encoded = to_numbers(cells, decimal).where(lambda values: values.abs() < LARGEST_NUMBER)
            expected = "a finite number"
        else:
            spellings = pd.Series([str(label) for label in self.classes], dtype="str")
            keys = _meanings(pd.concat([spellings, as_text(cells)], ignore_index=True), decimal)
            codes = {key: code for code, key in enumerate(keys[: len(spellings)])}
            encoded = keys[len(spellings) :].map(codes)
            expected = f"one of the classes {listed(self.classes)}"
        if (unreadable := encoded.isna().to_numpy()).any():
            raise UserError(
                f"The target {self.name!r} holds {listed(as_text(cells)[unreadable].unique(), 3)}, which is not "
                f"{expected}. Correct or remove such rows ({unreadable.sum():,})."
            )
        return encoded.to_numpy(float if self.kind == "regression" else int)


def choose_column(cells: pd.DataFrame, asked: str | None, source: str) -> tuple[str, str]:
    """The target's name, and the reason for it."""
    if asked is not None:
        if (name := str(asked).strip()) not in cells:
            raise unknown_name("column", name, cells.columns, source)
        return name, "as asked"
    for usual in USUAL_NAMES:
        for name in cells:
            if name.lower() == usual:
                return name, "because of its name"
    return cells.columns[-1], "because it is the last column"


def is_labelled(cells: pd.Series, decimal: str) -> pd.Series:
    """Among numbers, NA is a blank. Among words it may be a class."""
    return ~(is_missing(cells) if _is_numeric(cells, decimal) else is_blank(cells))


def infer_target(
    cells: pd.Series, decimal: str, *, kind: str | None, positive: Label | None, from_file: bool
) -> tuple[Target, str]:
    """The target for these labelled cells, and the reason for its kind."""
    name = str(cells.name)
    meanings = _meanings(as_text(cells), decimal)
    distinct = meanings.nunique()
    if distinct < 2:
        raise UserError(
            f"The target {name!r} has only one value, {as_text(cells).iloc[0]!r}, so there is nothing to learn. "
            "Choose another column with --target."
        )
    kind, reason = (kind, "as asked") if kind else _infer_kind(cells, distinct, decimal)
    if kind == "regression":
        return Target(name, kind), reason
    if kind == "binary" and distinct > 2:
        raise UserError(f"--task binary needs two classes, but {name!r} has {distinct:,}. Use --task multiclass.")
    if distinct > MOST_CLASSES or distinct > max(len(cells) / 2, 2):
        raise UserError(
            f"The target {name!r} has {distinct:,} different values in {len(cells):,} rows: too many to be "
            "classes. Choose another column with --target, or use --task regression if it is a quantity."
        )
    firsts = cells[~meanings.duplicated().to_numpy()]
    classes = sorted(_with_types(firsts.tolist()) if from_file else firsts.tolist(), key=_label_order)
    if not all(isinstance(label, Label) for label in classes):
        classes = [str(label) for label in classes]
    if distinct > 2:
        return Target(name, "multiclass", classes), reason
    first = Target(name, "binary", classes)
    if _positive_code(first, cells, positive, decimal) == 0:
        classes = classes[::-1]
    return Target(name, "binary", classes), reason


def _infer_kind(cells: pd.Series, distinct: int, decimal: str) -> tuple[str, str]:
    if distinct == 2:
        return "binary", "because the target has two values"
    if isinstance(cells.dtype, pd.CategoricalDtype) or not _is_numeric(cells, decimal):
        return "multiclass", f"because the target has {distinct:,} labels"
    values = to_numbers(cells, decimal).dropna()
    sizes = values.value_counts()
    is_few = distinct <= 10 and len(values) >= 3 * distinct
    # Many numbered classes run from 0 or 1 with no gaps, and lack the thin tail that counts have.
    is_numbering = values.min() in (0, 1) and np.ptp(values) == distinct - 1 and sizes.min() >= max(10, sizes.max() / 3)
    if (values % 1 == 0).all() and (is_few or is_numbering):
        return "multiclass", f"because the target has only {distinct} values, all whole numbers"
    return "regression", f"because the target has {distinct:,} different numbers"


def _is_numeric(cells: pd.Series, decimal: str) -> bool:
    return to_numbers(cells[~is_missing(cells)], decimal).notna().mean() >= READABLE_SHARE


def _meanings(text: pd.Series, decimal: str) -> pd.Series:
    """What tells classes apart: 1 and 1.0 are one class, and so are TRUE and true."""
    if not text.str.fullmatch("0[0-9]+").any() and (numbers := to_numbers(text, decimal)).notna().all():
        return numbers
    lower = text.str.lower()
    return lower.where(lower.isin(["true", "false", "yes", "no"]), text)


def _with_types(spellings: list[str]) -> list[Label]:
    """A file's labels as numbers or booleans, where those print just as the file spelt them."""
    if set(spellings) == {"True", "False"}:
        return [spelling == "True" for spelling in spellings]
    try:
        values = [json.loads(spelling) for spelling in spellings]
    except ValueError:
        return list(spellings)
    is_uniform = {type(value) for value in values} in ({int}, {float})
    return values if is_uniform and [str(value) for value in values] == spellings else list(spellings)


def _label_order(label: object) -> tuple[float, str]:
    return (label, "") if isinstance(label, int | float) else (0, str(label))


def _positive_code(target: Target, cells: pd.Series, asked: Label | None, decimal: str) -> int:
    spellings = pd.Series([str(label) for label in target.classes], dtype="str")
    if asked is not None:
        try:
            return target.encode(pd.Series([str(asked)], dtype="str"), decimal)[0]
        except UserError:
            raise unknown_name("class", str(asked), spellings, f"the target {target.name!r}") from None
    reads_true = to_booleans(spellings) == 1
    is_one_and_two = set(to_numbers(spellings, decimal)) == {1, 2}  # a numbering, in which 1 does not mean true
    if reads_true.sum() == 1 and not is_one_and_two:
        return int(reads_true.argmax())
    return int(target.encode(cells, decimal).mean() <= 0.5)
