"""The report's charts, as inline SVG."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, GREY, ORANGE = "#2563eb", "#94a3b8", "#ea580c"
MOST_BARS = 20
LONGEST_LABEL = 40
STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, so any script works
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def importance_chart(means: Mapping[str, float], errors: Mapping[str, float], loss: str) -> str:
    names = list(means)[:MOST_BARS]
    labels = [name if len(name) <= LONGEST_LABEL else name[: LONGEST_LABEL - 1] + "…" for name in names]
    with matplotlib.rc_context(STYLE):
        axes = _axes(0.9 + 0.28 * len(names), left=min(0.05 + 0.0105 * max(map(len, labels)), 0.45))
        widths, margins = [means[name] for name in names], [2 * errors[name] for name in names]
        axes.barh(range(len(names)), widths, xerr=margins, color=BLUE, error_kw={"linewidth": 1})
        axes.set_yticks(range(len(names)), labels)
        axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=f"Rise in {loss} when the column is shuffled")
        return _svg(axes)


def diversity_chart(trials: Sequence[Mapping[str, Any]], chosen: Sequence[str], loss: str) -> str:
    with matplotlib.rc_context(STYLE):
        axes = _axes(3.4, left=0.12)
        for label, colour, is_chosen in (("Tried", GREY, False), ("In the model", ORANGE, True)):
            if group := [trial for trial in trials if (trial["name"] in chosen) == is_chosen]:
                axes.scatter([one["diversity"] for one in group], [one["loss"] for one in group], c=colour, label=label)
        axes.set(xlabel="Diversity", ylabel=f"Validation {loss}")
        axes.legend(loc="upper left")
        return _svg(axes)


def _axes(height: float, left: float) -> Axes:
    """Margins are set by hand, since automatic layout would double the time to draw."""
    figure = Figure(figsize=(8, height))
    figure.subplots_adjust(left=left, right=0.97, bottom=0.55 / height, top=1 - 0.2 / height)
    return figure.add_subplot()


def _svg(axes: Axes) -> str:
    text = io.StringIO()
    assert isinstance(axes.figure, Figure)
    with warnings.catch_warnings(action="ignore"):  # of glyphs that its own font lacks
        axes.figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return text.getvalue()[text.getvalue().index("<svg") :]
