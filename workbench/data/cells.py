"""Reading text cells as numbers, booleans and dates. What cannot be read becomes missing."""

import re
import warnings
from collections.abc import Iterable

import pandas as pd
import pyarrow
import pyarrow.compute
from pandas.tseries.api import guess_datetime_format

from workbench.data.reading import as_text, is_text

MISSING = ["", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "missing"]
BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "1"], 1.0) | dict.fromkeys(["false", "f", "no", "n", "0"], 0.0)
DECORATION = "[$€£¥₹%\\s\u00a0\u202f]"


def is_missing(cells: pd.Series) -> pd.Series:
    """Blanks, and the words that stand for them among numbers and dates."""
    return cells.str.lower().isin(MISSING) if is_text(cells) else cells.isna()


def to_booleans(cells: pd.Series) -> pd.Series:
    return as_text(cells).str.lower().str.removesuffix(".0").map(BOOLEANS).astype(float)


def to_numbers(cells: pd.Series, decimal: str) -> pd.Series:
    """`decimal` is the mark to assume if the cells do not show theirs. Infinities are kept."""
    if cells.dtype.kind in "biuf":
        return cells.astype(float)
    text = as_text(cells)
    if decimal == "." and (plain := _plain_numbers(text)) is not None:
        return plain
    text = _undecorated(text)
    decimal = decimal_mark([text]) or decimal
    text = text.where(text.str.fullmatch(_number_pattern(decimal)))
    grouping = "[,'\u2019]" if decimal == "." else "[.'\u2019]"
    return text.str.replace(grouping, "", regex=True).str.replace(",", ".").astype(float)


def decimal_mark(columns: Iterable[pd.Series]) -> str | None:
    """The mark that most cells prove, if any does: 1,5 and 1,234.5 are proof, but 1,234 is not."""
    samples = [column.head(2000) for column in columns if is_text(column)]
    if not samples:
        return None
    text = _undecorated(pd.concat(samples).drop_duplicates())
    point, comma = (text.str.fullmatch(_number_pattern(mark)) for mark in ".,")
    lead = int(point.sum()) - int(comma.sum())
    return None if lead == 0 else "." if lead > 0 else ","


def to_dates(cells: pd.Series, layout: str) -> pd.Series:
    """Times with an offset are moved to UTC."""
    if cells.dtype.kind != "M":
        cells = pd.to_datetime(as_text(cells), format=layout, errors="coerce", utc=True)
    return pd.to_datetime(cells, utc=True).dt.tz_localize(None).astype("datetime64[us]")


def date_layouts(text: pd.Series) -> list[str]:
    """The formats that these cells might be written in."""
    samples = [cell for cell in text.iloc[:: len(text) // 5 + 1] if len(cell) < 50 and re.search(r"\d", cell)]
    if any(re.match(r"\d{4}-\d\d", cell) for cell in samples):
        return ["ISO8601"]
    with warnings.catch_warnings(action="ignore"):  # pandas warns when a guess goes against `dayfirst`
        guesses = {guess_datetime_format(cell, dayfirst=first) for cell in samples for first in (False, True)}
    if any(re.fullmatch(r"\d\d?/\d\d?/\d\d", cell) for cell in samples):  # pandas guesses no two-digit years
        guesses |= {"%d/%m/%y", "%m/%d/%y"}
    return sorted(
        guess for guess in guesses if guess and re.search("%[Yy]", guess) and not re.match("%Y.?%d|%Y$", guess)
    )


def _plain_numbers(text: pd.Series) -> pd.Series | None:
    """The common case, which a cast reads many times faster."""
    cells = pyarrow.array(text)
    try:
        numbers = pyarrow.compute.if_else(pyarrow.compute.equal(cells, ""), None, cells).cast("float64")
    except pyarrow.ArrowInvalid:
        return None
    return pd.Series(numbers.to_numpy(zero_copy_only=False), text.index)


def _undecorated(text: pd.Series) -> pd.Series:
    text = text.str.replace(DECORATION, "", regex=True).str.replace("\u2212", "-")
    return text.str.replace(r"^\((.+)\)$", r"-\1", regex=True)  # accountants' negatives


def _number_pattern(decimal: str) -> str:
    grouping = "[,'\u2019]" if decimal == "." else "[.'\u2019]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{3}})+)"
    return rf"[+-]?(?:(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf(?:inity)?)"
