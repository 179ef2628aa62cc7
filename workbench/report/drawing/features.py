"""Charts of what the model relies on."""

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from workbench.report.data import ReportData
from workbench.report.drawing import canvas
from workbench.report.drawing.canvas import BLUE, GREY, INK, ORANGE, SERIES, Chart

MOST_FEATURES = 15
SWARM_BINS = 40
LOW_TO_HIGH = LinearSegmentedColormap.from_list("low_to_high", [BLUE, "#c084fc", ORANGE], N=7).with_extremes(bad=GREY)


def importance(run: ReportData, table: pd.DataFrame) -> Chart:
    table = table.head(MOST_FEATURES)
    is_clear = ~(table["importance"] <= 2 * table["standard_error"])
    colours = np.select([~is_clear, table["columns"] > 1], [GREY, ORANGE], BLUE).tolist()
    title = f"Rise in {run.loss} when shuffled"
    axes = canvas.bars(_labels(table), table["importance"], title, table["standard_error"], colours)
    legend = {"One column": BLUE, "Correlated columns, shuffled together": ORANGE, "Not clearly above zero": GREY}
    return canvas.finished(axes, {label: colour for label, colour in legend.items() if colour in colours})


def importance_by_learner(run: ReportData, table: pd.DataFrame) -> Chart | None:
    rises = table.drop(columns="feature").clip(lower=0)
    if rises.empty:  # every member was made elsewhere
        return None
    shares = (rises / rises.max()).fillna(0).head(MOST_FEATURES).to_numpy()
    texts = np.where(shares >= 0.005, np.char.mod("%.0f", 100 * shares), "")
    learners = [name.removeprefix("in ") for name in rises]
    return canvas.heat_map(shares, _labels(run.tables["importance"].head(MOST_FEATURES)), learners, texts)


def dependence(run: ReportData, table: pd.DataFrame, index: int) -> Chart | None:
    """The charts share one scale, so that they can be compared."""
    columns = table["column"].unique()
    if index >= len(columns):
        return None
    low, high = table["prediction"].min(), table["prediction"].max()
    margin = 0.08 * (high - low) or 0.01
    limits = (low - margin, high + margin)
    table = table[table["column"] == columns[index]]
    kind = table["kind"].iloc[0]
    curves = dict(list(table.groupby("of", sort=False)))
    title = "Mean prediction" if run.summary["task"] == "regression" else "Mean probability"
    values = next(iter(curves.values()))["value"]
    legend = dict(zip(curves, SERIES, strict=False))
    if kind == "category":
        axes = canvas.lines(values, title, 1.5 / max(len(values), 3))
        for label, curve in curves.items():
            axes.plot(curve["prediction"], range(len(curve)), "o", color=legend[label], markersize=7)
        axes.set_xlim(*limits)
        axes.yaxis.grid(True)
    else:
        axes = canvas.plot("", title, 1.6)
        steps = pd.to_datetime(values).astype("int64") if kind == "date" else values.astype(float)
        for label, curve in curves.items():
            axes.plot(steps, curve["prediction"], "o-", color=legend[label])
        if kind == "date":
            axes.set_xticks(steps.iloc[[0, -1]], values.iloc[[0, -1]].str[:16])
            axes.margins(x=0.1)
        axes.set_ylim(*limits)
    return canvas.finished(axes, legend if run.summary["task"] == "multiclass" or len(legend) > 1 else None)


def effects(run: ReportData, table: pd.DataFrame) -> Chart:
    """A beeswarm: dots with like effects stack outwards from their column's line."""
    order = table["effect"].abs().groupby(table["column"], sort=False).mean().sort_values(ascending=False).index
    axes = canvas.lines(order, f"Effect on the {_explained(run)}", 1.25 * canvas.LINE)
    lines = order.get_indexer(table["column"])
    bins = (table["effect"] / (np.ptp(table["effect"]) or 1) * SWARM_BINS).round()
    places = table.groupby([lines, bins]).cumcount().to_numpy()
    offsets = (places + 1) // 2 * (-1) ** places
    offsets = offsets * np.minimum(0.09, 0.4 / pd.Series(abs(offsets)).groupby(lines).transform("max").clip(1))
    axes.axvline(0, color=GREY, linewidth=0.8)
    colours = LOW_TO_HIGH(table["rank"].to_numpy(float))
    for colour in np.unique(colours, axis=0):  # one path for each colour keeps the picture small
        dots = (colours == colour).all(axis=1)
        axes.plot(table["effect"][dots], (lines + offsets)[dots], "o", color=colour, markersize=3)
    return canvas.finished(axes, {"A low value": BLUE, "A high value": ORANGE, "A category, text or blank": GREY})


def worked_row(run: ReportData, table: pd.DataFrame) -> Chart:
    """A chart that goes from the base value, effect by effect, to the prediction."""
    table = table.iloc[np.argsort(-table["effect"].abs().to_numpy(), kind="stable")]
    pairs = zip(table["column"], table["value"], strict=True)
    labels = [f"{canvas.short(name, 15)} = {canvas.short(value, 10)}" if value else name for name, value in pairs]
    ends = table["base"].iloc[0] + np.append(0, table["effect"].cumsum())
    axes = canvas.lines(["Base", *labels, "Prediction"], _explained(run).capitalize())
    axes.barh(range(1, len(ends)), table["effect"], 0.6, ends[:-1], color=np.where(table["effect"] > 0, ORANGE, BLUE))
    axes.vlines(ends, np.arange(len(ends)), np.arange(len(ends)) + 1, GREY, linewidth=0.6)
    axes.plot(ends[[0, -1]], [0, len(ends)], "o", color=INK, markersize=6)
    margin = 0.06 * np.ptp(ends) or 0.01
    axes.set_xlim(ends.min() - margin, ends.max() + margin)
    return canvas.finished(axes, {"Raises it": ORANGE, "Lowers it": BLUE})


def score_by_columns(run: ReportData, table: pd.DataFrame) -> Chart:
    selection = run.summary["column_selection"]
    some = table.iloc[:-1]
    count = len(selection["columns"])
    axes = canvas.plot("Columns", f"{selection['metric']}, in the search")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.axhline(table["score"].iloc[-1], color=GREY, linestyle="--", linewidth=1)
    axes.plot(some["columns"], some["score"], "o-", color=BLUE)
    axes.plot(count, some["score"][some["columns"] == count], "o", color=ORANGE, markersize=8)
    return canvas.finished(axes, {"The model's number": ORANGE, f"With all {table['columns'].iloc[-1]:,}": GREY})


def drop_column(run: ReportData, table: pd.DataFrame) -> Chart:
    title = f"Rise in {run.loss} when left out"
    return canvas.finished(canvas.bars(table["feature"], table["loss_rise"], title, table["standard_error"]))


def _explained(run: ReportData) -> str:
    return "prediction" if run.summary["task"] == "regression" else "probability"


def _labels(table: pd.DataFrame) -> list[str]:
    return [
        name if count == 1 else f"{canvas.short(name, 21)} (+{count - 1})"
        for name, count in zip(table["first_column"], table["columns"], strict=True)
    ]
