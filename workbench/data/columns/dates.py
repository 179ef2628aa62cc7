"""Reading text cells as dates. A column has one format, and a cell in another is read if it cannot be mistaken."""

import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import tzinfo
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow.compute as compute
from pandas.tseries.api import guess_datetime_format

from workbench.api.errors import UserError
from workbench.data.cells import GLANCE, READABLE_SHARE, arrow, as_text, by_value, is_missing
from workbench.data.files.dialect import DATE_ORDERS
from workbench.data.sampling import some_of

Orders = Mapping[str, str]  # for each mark that may stand between day and month, which of those comes first

ISO = "ISO8601"
DAY_FIRST, MONTH_FIRST = DATE_ORDERS
MARKS = "/.-"
USUAL_ORDERS = {".": DAY_FIRST}
# Of the zones whose clocks agree, the names that people know best.
USUAL_ZONES = ("America/New_York", "America/Chicago", "America/Los_Angeles", "Europe/London", "Europe/Berlin")

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME = r"(?:(?:T|,? +)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?(?: ?(?:Z|UTC|GMT|[+-]\d\d:?\d\d))?)?"
_ZONED = r"\d(?::\d\d(?:\.\d+)?|T\d+)(?: ?[AP]M)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
_EPOCH = r"-?\d{11,14}(?:\.0)?"  # milliseconds, as pandas writes JSON. Fewer digits may be seconds
# With two digits for the year, 1.2.10 and 20-10-12 are too often something else.
_NUMERIC = rf"(?i)(?:\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|\d\d?[/.-]\d\d?[/.-][12]\d{{3}}){_TIME}"
_UNMISTAKABLE = (
    rf"(?i)(?:[12]\d{{3}}[/.-](?:0?[1-9]|1[0-2])[/.-]\d\d?"
    rf"|(?:[a-z]+,? )?(?:{_DAY}[ -]{_MONTH}|{_MONTH} {_DAY}),?[ -][12]\d{{3}}){_TIME}"
)
_UNGUESSED = {  # by pandas
    "%d/%m/%y": r"\d\d?/\d\d?/\d\d",
    "%d.%m.%y": r"\d\d\.\d\d\.\d\d",
    "%m/%Y": r"\d\d?/(19|20)\d\d",
    "%b %Y": r"[A-Za-z]{3} \d{4}",
    "%b-%Y": r"[A-Za-z]{3}-\d{4}",
    "%B %Y": r"[A-Za-z]{4,9} \d{4}",
}


def to_dates(cells: pd.Series, layout: str, orders: Orders, zone: str | None = None) -> pd.Series:
    """Read cells as times in UTC. Those that do not say their zone are taken to be in `zone`."""

    def read(text: pd.Series) -> pd.Series:
        dates = _parsed(text, layout)
        if not dates.hasnans:
            return dates
        rest = text[dates.isna()]
        if not is_missing(rest).all():
            epochs = pd.to_datetime(rest[rest.str.fullmatch(_EPOCH)].astype(float), unit="ms").dt.as_unit("us")
            dates = dates.fillna(_in_any_layout(rest, orders)).fillna(epochs)
        return dates

    dates = pd.Series(_in_utc(cells.array), cells.index) if cells.dtype.kind == "M" else by_value(cells, read)
    if not zone:
        return dates
    is_local = ~are_zoned(cells)
    if not is_local.any():
        return dates
    # An hour that the clocks repeat is taken as its first time, and one that they skip as the hour after.
    local = pd.DatetimeIndex(dates).tz_localize(zone, np.ones(len(dates), bool), pd.Timedelta(hours=1))
    return dates.mask(is_local, _in_utc(local))


def are_zoned(cells: pd.Series) -> np.ndarray:
    """For each date, whether it names one instant."""
    if cells.dtype.kind == "M":
        return np.full(len(cells), _own_zone(cells) is not None)
    return by_value(cells, lambda text: text.str.match(f"(?:.*{_ZONED}|{_EPOCH}$)", case=False)).to_numpy(bool)


def zone_of(cells: pd.Series, layout: str) -> str:
    """A frame's own zone, or one that has the cells' offsets, or the offset of most cells, or "" if most have none."""
    if cells.dtype.kind == "M":
        with suppress(KeyError, ValueError):  # some kinds of zone have no name that can be looked up
            own = _own_zone(cells)
            return "" if own is None else str(pd.Timestamp(0, tz=str(own)).tz)
    text = as_text(some_of(cells[~is_missing(cells)], GLANCE)).reset_index(drop=True)
    offsets = text.str.extract(_ZONED, re.IGNORECASE, expand=False).fillna("").str.upper()
    usual = offsets.mode().iloc[0] if len(offsets) else ""
    if not usual:
        return ""
    moments = _parsed(text[offsets != ""], layout).dropna()
    if offsets[moments.index].nunique() == 2:  # as under daylight saving
        instants = pd.DatetimeIndex(moments).tz_localize("UTC")
        clocks = pd.DatetimeIndex(moments + offsets[moments.index].map(lambda one: _fixed_zone(one).utcoffset(None)))
        for zone in [*USUAL_ZONES, *sorted(name for name in available_timezones() if "/" in name)]:
            if (instants.tz_convert(zone).tz_localize(None) == clocks).all():
                return zone
    return str(_fixed_zone(usual))


def _fixed_zone(offset: str) -> tzinfo:
    return pd.Timestamp(f"2000-01-01 00:00{'Z' if offset.isalpha() else offset}").tz


def find_layout(values: pd.Series, stated: str | None) -> tuple[str, Orders] | None:
    """The format of these distinct cells and their orders, if they seem to be dates."""
    sample = some_of(values, GLANCE)
    if sample.str.contains(r"[0-9].*[^0-9]|[^0-9].*[0-9]").mean() < READABLE_SHARE / 2:
        return None
    guesses = _guesses(sample)
    readable = sample.str.fullmatch(_NUMERIC) | _in_any_layout(sample, {}).notna()
    for layout in guesses:
        readable |= _parsed(sample, layout).notna()
    if readable.mean() < READABLE_SHARE / 2:
        return None
    usual = dict.fromkeys(MARKS, stated) if stated else USUAL_ORDERS
    orders = _settled(values, usual, may_differ=True)
    # A mere outline stands in where pandas has no guess. It keeps the order, for new files.
    outlines = [f"%d{mark}%m{mark}%Y" for mark in MARKS if sample.str.match(rf"\d\d?[{mark}]").any()]
    layouts = [with_orders(layout, orders) for layout in [*guesses, *outlines, ISO]]
    return max(layouts, key=lambda layout: _parsed(sample, layout).count()), orders


def orders_of(layout: str) -> Orders:
    found = re.match(r"%([dm])(.)%[dm]", layout)
    return USUAL_ORDERS | ({found[2]: DAY_FIRST if found[1] == "d" else MONTH_FIRST} if found else {})


def orders_in(text: pd.Series, known: Orders) -> Orders:
    """Return the known orders, with those that these new cells prove. The cells may not go against what is known."""
    return _settled(text, known, may_differ=False)


def with_orders(layout: str, orders: Orders) -> str:
    found = re.match(r"%[dm](.)%[dm]", layout)
    if not found or found[1] not in orders:
        return layout
    return found[1].join(["%d", "%m"] if orders[found[1]] == DAY_FIRST else ["%m", "%d"]) + layout[found.end() :]


def _own_zone(dates: pd.Series) -> tzinfo | None:
    return pd.DatetimeIndex(dates.array[:1]).tz


def _settled(text: pd.Series, usual: Orders, may_differ: bool) -> Orders:
    orders = dict(usual)
    cells = arrow(text)
    cells = cells.filter(compute.match_substring_regex(cells, f"^{_NUMERIC}$")).unique()
    if not len(cells):
        return orders
    first, marks, second = compute.extract_regex(cells, r"(?P<a>\d+)(?P<mark>\D)(?P<b>\d+)").flatten()
    first, second = (part.cast("int8").to_numpy() for part in (first, second))
    low, high = np.minimum(first, second), np.maximum(first, second)
    for mark in marks.unique().to_pylist():
        is_date = np.asarray(compute.equal(marks, mark)) & (low >= 1) & (low <= 12) & (high <= 31)
        votes = np.sign(first - second) * (is_date & (high > 12))
        is_doubtful = is_date & (low != high)
        if lead := votes.sum():
            orders[mark] = proven = DAY_FIRST if lead > 0 else MONTH_FIRST
            if usual.get(mark, proven) != proven and not may_differ:
                raise UserError(
                    f"The dates in column {text.name!r}, such as {cells[np.argmax(votes * lead)].as_py()!r}, seem to "
                    f"be {proven}, but {usual[mark]} was expected. If they are, pass --dates {proven}."
                )
        elif mark not in orders and is_doubtful.any():
            raise UserError(
                f"The dates in column {text.name!r}, such as {cells[is_doubtful.argmax()].as_py()!r}, could have the "
                "day or the month first. Pass --dates day-first or --dates month-first."
            )
    return orders


def _in_any_layout(text: pd.Series, orders: Orders) -> pd.Series:
    """Read each cell in its own layout. pandas takes almost anything for a date, so it gets only unmistakable ones."""
    numeric = text[text.str.fullmatch(_NUMERIC)]
    numeric = _with_centuries(numeric, r"\d+\D\d+\D")
    for mark in MARKS if len(numeric) else "":
        turned = r"\3-\1-\2" if orders.get(mark) == MONTH_FIRST else r"\3-\2-\1"
        numeric = numeric.str.replace(rf"^(\d\d?)[{mark}](\d\d?)\D(\d{{4}})", turned, regex=True)
    others = _with_centuries(text.drop(numeric.index), r"\d+[ -][A-Za-z]+[ -]")
    text = pd.concat([numeric, others]).reindex(text.index)
    return _parsed(text.where(text.str.fullmatch(_UNMISTAKABLE)), "mixed")


def _with_centuries(text: pd.Series, before: str) -> pd.Series:
    """Give years of two digits the century that strptime would, whatever the year is now."""
    text = text.str.replace(rf"^({before})(69|[789]\d)\b", r"\1~19\2", regex=True)
    return text.str.replace(rf"^({before})(\d\d)\b", r"\1~20\2", regex=True).str.replace("~", "")


def _parsed(text: pd.Series, layout: str) -> pd.Series:
    cells = text.to_numpy(object)
    cells[(cells == "now") | (cells == "today")] = ""  # which pandas reads from the clock
    dates = pd.to_datetime(cells, format=layout, errors="coerce", utc=True, cache=False)
    if dates.unit == "ns" and dates.hasnans:  # one cell's nanoseconds must not put another's year out of range
        cells = text.str.replace(r"(\.\d{6})\d+", r"\1", regex=True).where(text.str.contains(r"\d"))
        dates = pd.to_datetime(cells, format=layout, errors="coerce", utc=True, cache=False)
    return pd.Series(_in_utc(dates), text.index)


def _in_utc(dates: object) -> pd.DatetimeIndex:
    index = pd.DatetimeIndex(dates)
    return (index if index.tz is None else index.tz_convert(None)).as_unit("us")


def _guesses(text: pd.Series) -> list[str]:
    samples = [cell for cell in some_of(text, 5) if len(cell) < 50 and re.search(r"\d", cell)]
    with warnings.catch_warnings(action="ignore"):  # pandas warns when it has to put the day first
        guesses = {ISO if re.match(r"\d{4}-\d\d", cell) else guess_datetime_format(cell) for cell in samples}
    guesses |= {layout for layout, shape in _UNGUESSED.items() if any(re.fullmatch(shape, cell) for cell in samples)}
    unusual = re.compile(r"%Y.?%d|%Y$|%Y\.%m$|%m\.%Y$")  # the last two are numbers
    return sorted(one for one in guesses if one == ISO or (one and re.search("%[Yy]", one) and not unusual.match(one)))
