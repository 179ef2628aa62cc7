"""What the charts share. Margins are set by hand, since automatic layout would double the time to draw."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from rich.cells import cell_len

BLUE = "#2563eb"
PALE = "#93c5fd"
GREY = "#94a3b8"
ORANGE = "#ea580c"
INK = "#334155"
RULE = "#e2e8f0"
SERIES = (BLUE, ORANGE, "#059669", "#9333ea", "#ca8a04", "#db2777")
SHADES = LinearSegmentedColormap.from_list("shades", ["#f8fafc", PALE, BLUE, "#1e3a8a"])

# In inches. Two charts fit side by side on a desktop, and one can still be read on a phone.
WIDTH = 4.8
LINE = 0.23
LETTER = 0.068
LONGEST_LABEL = 28
MOST_TEXTS = 150
STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, so any script works
    "svg.hashsalt": "workbench",
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 9,
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": RULE,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.pad": 1,
    "ytick.major.pad": 1,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0,
}


@dataclass(frozen=True)
class Chart:
    svg: str
    legend: Mapping[str, str] = field(default_factory=dict)  # colours by label, which the page sets as text


def plot(x: str, y: str, height: float = 2.3) -> Axes:
    """Return empty axes whose two scales have these titles."""
    axes = frame(height, left=0.8, bottom=0.45 if x else 0.25)
    _scale(axes.xaxis, x, 0.5, -0.26 / height)
    _scale(axes.yaxis, y, -0.64 / (WIDTH - 1), 0.5)
    return axes


def lines(labels: Iterable[object], x: str, line: float = LINE) -> Axes:
    """A line for each label from the top down, and a scale across."""
    shown = [short(label) for label in labels]
    height = line * len(shown)
    axes = frame(height, left=room_for(shown), bottom=0.45)
    axes.set_yticks(range(len(shown)), shown)
    axes.set_ylim(len(shown) - 0.5, -0.5)
    _scale(axes.xaxis, x, 0.5, -0.26 / height, 4)
    return axes


def bars(
    labels: Iterable[object], values: pd.Series, x: str, errors: pd.Series | None = None, colour: Any = BLUE
) -> Axes:
    """Draw a bar for each label. Whiskers reach two standard errors to each side."""
    axes = lines(labels, x)
    indices = np.arange(len(values))
    axes.barh(indices, values, 0.68, color=colour)
    if errors is not None:
        axes.hlines(indices, values - 2 * errors, values + 2 * errors, "#0f172a", linewidth=1)
    axes.axvline(0, color=GREY, linewidth=0.8)
    return axes


def waterfall(steps: Sequence[tuple[str, float, float, str]], x: str) -> Chart:
    """Each step is a label, where its bar starts, how far it goes, and its colour."""
    labels, starts, lengths, colours = zip(*steps, strict=True)
    axes = lines(labels, x, 2 * LINE)
    ends = np.maximum(starts, np.add(starts, lengths))
    axes.barh(range(len(steps)), lengths, 0.6, starts, color=colours)
    for index, (end, length) in enumerate(zip(ends, lengths, strict=True)):
        axes.text(end, index, "\N{NO-BREAK SPACE}" + brief(abs(length), 4), va="center")
    axes.set_xlim(0, 1.22 * ends.max() or 1)
    return finished(axes)


def heat_map(
    shades: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    texts: np.ndarray,
    titles: tuple[str, str] = ("", ""),
) -> Chart:
    """`shades` run from 0 to 1. `texts` go in the cells if there is room."""
    line = max(2.1 / len(rows), LINE) if rows == columns else LINE
    rows, columns = [short(one) for one in rows], [short(one, 20) for one in columns]
    left = room_for(rows)
    extra = 0.22 * bool(titles[0])
    across = min((WIDTH - 0.2 - left - extra) / len(columns), 1.5)
    down = min(across, line)
    is_level = room_for(columns) - 0.1 < across
    size = min(9, 62 * down)
    bottom = extra + (0.25 if is_level else room_for(columns) * size / 9)
    height = down * len(rows)
    axes = frame(height, left + extra, bottom, across * len(columns))
    axes.imshow(shades, SHADES, vmin=0, vmax=1, aspect="auto", interpolation="none")
    axes.set_yticks(range(len(rows)), rows, size=size)
    slant: dict[str, Any] = (
        {} if is_level else {"rotation": 60, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    )
    axes.set_xticks(range(len(columns)), columns, size=size, **slant)
    axes.spines["bottom"].set_visible(False)
    axes.hlines(np.arange(len(rows) - 1) + 0.5, -0.5, len(columns) - 0.5, "white", linewidth=0.8)
    axes.vlines(np.arange(len(columns) - 1) + 0.5, -0.5, len(rows) - 0.5, "white", linewidth=0.8)
    axes.set(xlabel=titles[0], ylabel=titles[1])
    axes.xaxis.set_label_coords(0.5, -(bottom - 0.18) / height)
    axes.yaxis.set_label_coords(-left / (across * len(columns)), 0.5)
    written = np.argwhere(texts != "")
    size = min(size, 115 * across / max(*map(len, texts.ravel()), 1))
    if len(written) <= MOST_TEXTS and size >= 6:
        for row, column in written:
            colour = "white" if shades[row, column] > 0.45 else INK
            axes.text(column, row, texts[row, column], ha="center", va="center_baseline", size=size, color=colour)
    return finished(axes)


def frame(height: float, left: float, bottom: float, width: float | None = None) -> Axes:
    whole = height + bottom + 0.1
    width = width or WIDTH - left - 0.2
    return Figure((WIDTH, whole)).add_axes((left / WIDTH, bottom / whole, width / WIDTH, height / whole))


def finished(axes: Axes, legend: Mapping[str, str] | None = None) -> Chart:
    text = io.StringIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = text.getvalue()[text.getvalue().index("<svg") :]
    return Chart(re.sub(r"'DejaVu Sans',[^;\"]*sans-serif", "Arial, Helvetica, sans-serif", svg), legend or {})


def short(label: object, most: int = LONGEST_LABEL) -> str:
    """Cut in the middle, since long names often differ only at one end."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label)[:1000])
    kept = most * len(text) // max(cell_len(text), most)
    return text if kept >= len(text) or cell_len(text) <= most else f"{text[: kept // 2]}…{text[1 - kept // 2 :]}"


def room_for(labels: Iterable[str]) -> float:
    return 0.15 + LETTER * max(cell_len(label) + 0.35 * sum(map(str.isupper, label)) for label in labels)


def brief(value: float, digits: int = 6) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e4, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / (1e3 if suffix == 'k' else size):.{digits}g}{suffix}"
    return f"{value:.{max(digits, 4) if abs(value) >= 100 else digits}g}"


def _scale(axis: Axis, title: str, x: float, y: float, ticks: int = 5) -> None:
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: brief(value)))
    axis.set_label_text(title)
    axis.set_label_coords(x, y)
    axis.grid(True)
