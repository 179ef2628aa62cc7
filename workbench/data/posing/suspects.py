"""The columns that may name a row's subject or give its time. Whether they matter is for the probe to say."""

import re
from itertools import combinations

import numpy as np
import pandas as pd

from workbench.data.columns.ranks import ranks_of
from workbench.data.posing.ties import subjects_of
from workbench.data.sampling import sample

FEWEST_SUBJECTS = 5
FEWEST_NAMED_SUBJECTS = 10  # of fewer shops, new rows will hardly bring new ones
FEWEST_UNNAMED_SUBJECTS = 20
FEWEST_REPEATS = 4
REPEATED_SHARE = 0.04
FEWEST_TIMES = 6
MOST_BLANK_TIMES = 0.2
GLANCED_ROWS = 20_000
GLANCED_COLUMNS = 60
GLANCED_LEVELS = 100
MOST_QUANTITIES = 30
MOST_TRAITS = 12
LEAST_EXCESS = 1.8  # times as many different pairs, when one of the columns is shuffled
FEWEST_TRAITS = 2
TRAIT_SPREAD = 0.3  # within a subject, as a share of that between subjects

IDENTIFIER = r"(.* )?(id|uuid|guid|mrn|e ?mail)|id .*"
SUBJECTS = (
    "customer|client|user|patient|subject|participant|respondent|person|student|pupil|member|speaker|author|player"
    "|employee|driver|doctor|animal|account|household|family|session|device|machine|engine|sensor|shop|store|site"
    "|branch|school|hospital|clinic|company|firm"
)
SUBJECT_NAME = re.compile(rf"{IDENTIFIER}|({SUBJECTS}) ?(id|no|nr|nbr|num|number|code|name|key|ref)?")
PLACE_NAME = re.compile(r".*(zip|post ?code|postal).*")
SERIAL = re.compile(r"([A-Za-z]+)[ _-]?[0-9]+|([0-9a-f]{8})[0-9a-f-]{8,}")  # such as P0042, or a hash
TIME_NAME = re.compile(
    r"(.* )?(date|day|week|month|quarter|year|time|timestamp|period|epoch|era)( (no|nr|num|number|index|id))?|t|ts"
)
ORIGIN_NAME = re.compile(r".*(birth|born|built|founded).*|dob")  # a trait of the subject, and no time of the row


def words_of(name: str) -> str:
    """`CustomerID` and `customer_id` are both "customer id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def may_be_subject(values: pd.Series) -> bool:
    """Whether it has several values, which repeat and are no measurements."""
    if values.dtype.kind == "M" or (values.dtype.kind == "f" and (values % 1 > 0).any()):
        return False
    return FEWEST_SUBJECTS <= values.nunique() <= values.count() - FEWEST_REPEATS


def is_named_subject(values: pd.Series) -> bool:
    """Tell whether a column names a subject, by its name or by values that are serial numbers."""
    name = words_of(str(values.name))
    is_named = SUBJECT_NAME.fullmatch(name) or (_is_serial(values) and not PLACE_NAME.fullmatch(name))
    return bool(is_named) and may_be_subject(values) and values.nunique() >= FEWEST_NAMED_SUBJECTS


def may_be_quantity(values: pd.Series) -> bool:
    """A column called `school` or `family` may count years or people."""
    return values.dtype.kind == "f" and values.nunique() <= MOST_QUANTITIES


def unnamed_subjects(columns: pd.DataFrame) -> list[str]:
    """Name the columns whose values have traits: other columns, which hardly vary among the rows of one value."""
    glance = columns.iloc[sample(len(columns), GLANCED_ROWS), :GLANCED_COLUMNS]
    ranks = ranks_of(glance)
    counts = {}
    for place, (name, values) in enumerate(glance.items()):
        if values.dtype.kind != "M" and values.nunique() >= FEWEST_UNNAMED_SUBJECTS:
            counts[name] = _count_traits(ranks, place, subjects_of(values))
    return [name for name in sorted(counts, key=counts.__getitem__, reverse=True) if counts[name] >= FEWEST_TRAITS]


def telling_traits(table: pd.DataFrame) -> tuple[str, ...]:
    """Two columns, such as age and height, whose values recur together in most rows, and far more than by chance."""
    glance = table.iloc[sample(len(table), GLANCED_ROWS), :GLANCED_COLUMNS]
    codes = {str(name): subjects_of(values) for name, values in glance.items() if values.dtype.kind != "M"}
    names = [name for name in codes if FEWEST_UNNAMED_SUBJECTS <= codes[name].max() + 1 <= len(glance) / 2]
    names = sorted(names, key=lambda name: -codes[name].max())[:MOST_TRAITS]
    generator = np.random.default_rng(0)
    excesses = {}
    for one, other in combinations(names, 2):
        together = _count_pairs(codes[one], codes[other])
        if together <= len(glance) / 2:
            excesses[one, other] = _count_pairs(codes[one], generator.permutation(codes[other])) / together
    best = max(excesses, key=excesses.__getitem__, default=None)
    return best if best and excesses[best] >= LEAST_EXCESS else ()


def _count_pairs(some: np.ndarray, others: np.ndarray) -> int:
    return len(pd.unique(some * len(others) + others))


def may_be_time(values: pd.Series) -> bool:
    """A date, or a number that is named like one."""
    name = words_of(str(values.name))
    is_dated = values.dtype.kind == "M" or (values.dtype.kind == "f" and TIME_NAME.fullmatch(name))
    return bool(is_dated) and values.isna().mean() <= MOST_BLANK_TIMES and values.nunique() >= FEWEST_TIMES


def is_plainly_time(values: pd.Series) -> bool:
    """A number such as `month` or `time` may be a season or a duration, unless the rows run along it."""
    if ORIGIN_NAME.fullmatch(words_of(str(values.name))):
        return False
    is_stamp = words_of(str(values.name)).endswith(("date", "timestamp"))
    return values.dtype.kind == "M" or is_stamp or values.dropna().is_monotonic_increasing


def _is_serial(values: pd.Series) -> bool:
    if not isinstance(values.dtype, pd.CategoricalDtype) or len(values.cat.categories) < FEWEST_UNNAMED_SUBJECTS:
        return False
    matches = [SERIAL.fullmatch(level) for level in values.cat.categories[:GLANCED_LEVELS]]
    return all(matches) and len({match[1] for match in matches if match}) == 1


def _count_traits(ranks: np.ndarray, place: int, subjects: np.ndarray) -> int:
    """Rows of one value are held against rows of neighbouring values, so that a mere correlation does not count."""
    order = np.argsort(ranks[:, place], kind="stable")
    is_within = np.diff(subjects[order]) == 0
    if is_within.sum() < max(FEWEST_UNNAMED_SUBJECTS, REPEATED_SHARE * len(order)):
        return 0
    steps = np.diff(np.delete(ranks, place, axis=1)[order], axis=0) ** 2
    return int((steps[is_within].mean(axis=0) < TRAIT_SPREAD * steps[~is_within].mean(axis=0)).sum())
