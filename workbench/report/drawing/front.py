"""Charts of the front: score against latency, and against diversity."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from workbench.report.data import ReportData
from workbench.report.drawing import canvas
from workbench.report.drawing.canvas import BLUE, GREY, INK, ORANGE, Chart

LEGEND = {"Tried": GREY, "On the front": BLUE, "The model": ORANGE}
OFFSETS = {"model": (0, 9), "knee": (-4, 9), "cheap": (4, -16)}  # of a label, in points
BACKING = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5}


def latency(run: ReportData, table: pd.DataFrame) -> Chart | None:
    if table["latency_ms"].isna().any():
        return None
    table = _shown(run, table)
    axes = _scatter(run, table, "latency_ms", "Milliseconds for one row")
    edge = table[table["best_for_time"]].sort_values("latency_ms")
    axes.plot(edge["latency_ms"], edge["validation_score"], color=BLUE, drawstyle="steps-post", linewidth=1)
    axes.set_xscale("log")
    is_wide = table["latency_ms"].max() > 4 * table["latency_ms"].min()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_wide else (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: canvas.brief(value)))
    return canvas.finished(axes, LEGEND)


def diversity(run: ReportData, table: pd.DataFrame) -> Chart:
    return canvas.finished(_scatter(run, _shown(run, table), "diversity", f"Diversity, in {run.loss}"), LEGEND)


def _shown(run: ReportData, table: pd.DataFrame) -> pd.DataFrame:
    """The worst tenth of many may lie off the chart, or a few would flatten the rest."""
    scores = table["validation_score"] * (1 if run.summary["greater_is_better"] else -1)
    return table[(scores >= scores.quantile(0.1, interpolation="lower")) | (table["note"] != "")]


def _scatter(run: ReportData, table: pd.DataFrame, x: str, title: str) -> Axes:
    axes = canvas.plot(title, run.score)
    summary = run.summary
    for points, colour in ((table[~table["on_front"]], GREY), (table[table["on_front"]], BLUE)):
        axes.plot(points[x], points["validation_score"], "o", color=colour, alpha=0.7)
    marked = {note: table[table["note"].str.contains(note)] for note in ("knee", "cheap")}
    places = {note: (row[x].iloc[0], row["validation_score"].iloc[0]) for note, row in marked.items() if len(row)}
    if summary[x] is not None and summary["validation_score"] is not None:
        places["model"] = summary[x], summary["validation_score"]
    for note, place in places.items():
        axes.plot(*place, "o", mfc="none", mec=ORANGE if note == "model" else INK, mew=1.6, markersize=10)
        axes.annotate(note, place, OFFSETS[note], textcoords="offset points", ha="center", weight="bold", bbox=BACKING)
    axes.margins(0.08, 0.14)
    return axes
