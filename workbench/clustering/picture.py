"""A picture of a consensus: where its clusters lie, and how large and stable each is."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from workbench.clustering.consensus import Consensus

MOST_POINTS = 5000
COLOURS = np.array([*colormaps["tab20"](range(0, 20, 2)), *colormaps["tab20"](range(1, 20, 2))])


def draw(points: np.ndarray, consensus: Consensus, path: Path) -> None:
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    _draw_rows(left, points, consensus)
    _draw_clusters(right, consensus)
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110, metadata={"Software": None})


def _draw_rows(axes: Axes, points: np.ndarray, consensus: Consensus) -> None:
    generator = np.random.default_rng(0)
    shown = generator.permutation(len(points))[:MOST_POINTS]
    if points.shape[1] > 1:
        with np.errstate(invalid="ignore"):  # the rows shown may be all alike
            x, y = PCA(2, random_state=0).fit_transform(points[shown]).T
        axes.set(xlabel="First principal component", ylabel="Second principal component")
    else:
        x, y = points[shown, 0], generator.random(len(shown))
        axes.set(xlabel="The one column, standardised", yticks=[])
    colours = COLOURS[consensus.labels[shown] % len(COLOURS)]
    axes.scatter(x, y, s=14, c=colours, alpha=np.maximum(consensus.stability[shown], 0.2), linewidths=0)
    sample = f"{len(shown):,} of " if len(shown) < len(points) else ""
    axes.set_title(f"{sample}{len(points):,} rows, the less stable ones paler")


def _draw_clusters(axes: Axes, consensus: Consensus) -> None:
    clusters = consensus.clusters()
    shown = clusters.head(len(COLOURS))
    bars = axes.barh(shown["cluster"], shown["rows"], color=COLOURS[: len(shown)])
    axes.bar_label(bars, [f"{stability:.2f}" for stability in shown["stability"]], padding=3)
    axes.set(yticks=shown["cluster"], ylabel="Cluster", xlabel="Rows", xlim=(0, 1.15 * shown["rows"].max()))
    axes.invert_yaxis()
    largest = f"The largest {len(shown)} of {len(clusters)} clusters" if len(shown) < len(clusters) else "Clusters"
    axes.set_title(f"{largest}, with their stability")
