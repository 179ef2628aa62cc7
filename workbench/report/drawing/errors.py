"""Charts of where the model errs."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from workbench.report.data import ReportData
from workbench.report.drawing import canvas
from workbench.report.drawing.canvas import BLUE, GREY, ORANGE, PALE, SERIES, Chart

MOST_CLASSES = 30
WHOLE = (-0.02, 1.02)


def confusion(run: ReportData, table: pd.DataFrame) -> Chart:
    """The confusion matrix. Of many classes, it shows those with the most errors."""
    classes = run.tables["classes"].set_index("class")
    wrong = table[table["actual"] != table["predicted"]]
    errors = wrong.melt("rows", value_name="class").groupby("class")["rows"].sum().reindex(classes.index).fillna(0)
    labels = classes.index[classes.index.isin(errors.nlargest(MOST_CLASSES).index)]
    decisions = [*labels, *table["predicted"][~table["predicted"].isin(classes.index)].unique()]
    counts = table.pivot(index="actual", columns="predicted", values="rows")
    counts = counts.reindex(index=labels, columns=decisions).fillna(0)
    shares = counts.div(classes["rows"][labels], axis=0).fillna(0).to_numpy()
    texts = counts.map(lambda count: f"{count:,.0f}" if count or len(labels) <= 5 else "").to_numpy()
    # The root lets rare mistakes show beside the diagonal.
    return canvas.heat_map(np.sqrt(shares), list(labels), decisions, texts, ("Predicted", "Actual"))


def roc(_: ReportData, table: pd.DataFrame) -> Chart:
    axes = _unit_square("False positive rate", "Recall", is_diagonal=True)
    legend = {}
    for (label, curve), colour in zip(table.groupby("of", sort=False), SERIES, strict=False):
        axes.plot([0, *curve["false_positive_rate"]], [0, *curve["recall"]], color=colour)
        legend[f"{label}: area {curve['roc_auc'].iloc[0]:.3f}"] = colour
    return canvas.finished(axes, legend)


def precision_recall(_: ReportData, table: pd.DataFrame) -> Chart:
    axes = _unit_square("Recall", "Precision", is_diagonal=False)
    legend = {}
    for (label, curve), colour in zip(table.groupby("of", sort=False), SERIES, strict=False):
        axes.plot(
            [0, *curve["recall"]], [curve["precision"].iloc[0], *curve["precision"]], color=colour, ds="steps-pre"
        )
        axes.axhline(curve["base_rate"].iloc[0], color=colour, linestyle="--", linewidth=0.8, alpha=0.6)
        legend[f"{label}: average precision {curve['average_precision'].iloc[0]:.3f}"] = colour
    return canvas.finished(axes, legend)


def calibration(run: ReportData, table: pd.DataFrame) -> Chart:
    is_binary = run.summary["task"] == "binary"
    axes = _unit_square("Predicted probability", "Share positive" if is_binary else "Share right", is_diagonal=True)
    predicted, observed = table["predicted"], table["observed"]
    margins = 2 * np.sqrt((predicted * (1 - predicted)).clip(lower=0) / table["rows"])
    axes.vlines(predicted, observed - margins, observed + margins, PALE)
    axes.scatter(predicted, observed, 3 + 50 * table["rows"] / table["rows"].max(), BLUE, linewidths=0, zorder=3)
    top = max(predicted.max(), observed.max())
    if top < 0.5:  # a rare class
        axes.set(xlim=(0, 1.2 * top + 1e-3), ylim=(0, 1.2 * top + 1e-3))
    return canvas.finished(axes)


def predictions(_: ReportData, table: pd.DataFrame) -> Chart:
    axes = canvas.plot("Predicted", "Actual")
    ends = [table["predicted"].min(), table["predicted"].max()]
    axes.plot(table["predicted"], table["actual"], "o", color=BLUE, alpha=0.4)
    axes.plot(ends, ends, "--", color=ORANGE, linewidth=1)
    return canvas.finished(axes)


def residuals(_: ReportData, table: pd.DataFrame) -> Chart:
    axes = canvas.plot("Predicted", "Actual less predicted")
    axes.fill_between(table["predicted"], table["tenth"], table["ninetieth"], color=PALE, alpha=0.5, linewidth=0)
    axes.axhline(0, color=GREY, linestyle="--", linewidth=1)
    axes.plot(table["predicted"], table["median"], "o-", color=BLUE)
    return canvas.finished(axes, {"Median": BLUE, "The middle 80% of rows": PALE})


def residual_counts(_: ReportData, table: pd.DataFrame) -> Chart:
    axes = canvas.plot("Actual less predicted", "Rows (%)")
    axes.stairs(100 * table["share"], [*table["low"], table["high"].iloc[-1]], fill=True, color=BLUE)
    return canvas.finished(axes)


def slices(run: ReportData, table: pd.DataFrame) -> Chart:
    names = table["column"].map(lambda name: f"{canvas.short(name, 12)}: ") if table["column"].nunique() > 1 else ""
    axes = canvas.lines(names + table["slice"].astype(str), run.score)
    if "score_low" in table:
        axes.hlines(range(len(table)), table["score_low"], table["score_high"], PALE)
    axes.yaxis.grid(True)
    overall = run.summary["validation_score"]
    if overall is not None:
        axes.axvline(overall, color=ORANGE, linestyle="--", linewidth=1)
    axes.scatter(
        table["score"], range(len(table)), 12 + 60 * table["rows"] / table["rows"].max(), BLUE, linewidths=0, zorder=3
    )
    axes.margins(x=0.08)
    return canvas.finished(axes, {"A slice, sized by its rows": BLUE, "All rows": ORANGE})


def _unit_square(x: str, y: str, *, is_diagonal: bool) -> Axes:
    axes = canvas.plot(x, y)
    axes.set(xlim=WHOLE, ylim=WHOLE)
    if is_diagonal:
        axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    return axes
