"""Charts of what the model relies on."""

import numpy as np
import pandas as pd

from workbench.report.data import ReportData
from workbench.report.drawing import canvas
from workbench.report.drawing.canvas import BLUE, GREY, ORANGE, SERIES, Chart

MOST_FEATURES = 15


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
    if index >= len(columns := table["column"].unique()):
        return None
    low, high = table["prediction"].min(), table["prediction"].max()
    limits = (low - (margin := 0.08 * (high - low) or 0.01), high + margin)
    table = table[table["column"] == columns[index]]
    kind, curves = table["kind"].iloc[0], dict(list(table.groupby("of", sort=False)))
    title = "Mean prediction" if run.summary["task"] == "regression" else "Mean probability"
    values, legend = next(iter(curves.values()))["value"], dict(zip(curves, SERIES, strict=False))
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
    return canvas.finished(axes, legend if run.summary["task"] == "multiclass" else None)


def drop_column(run: ReportData, table: pd.DataFrame) -> Chart:
    title = f"Rise in {run.loss} when left out"
    return canvas.finished(canvas.bars(table["feature"], table["loss_rise"], title, table["standard_error"]))


def _labels(table: pd.DataFrame) -> list[str]:
    return [
        name if count == 1 else f"{canvas.short(name, 21)} (+{count - 1})"
        for name, count in zip(table["first_column"], table["columns"], strict=True)
    ]
