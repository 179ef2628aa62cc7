"""race.py's results as Markdown tables, and as a plot of error against time."""

import argparse

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

OURS = "workbench"


def geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


def markdown(table: pd.DataFrame) -> str:
    rows = [["", *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples()]
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)


def standings(errors: pd.DataFrame, entry: str) -> pd.DataFrame:
    """The entry's error over each other's, and over the best peer's on each table."""
    peers = errors.loc[:, ~errors.columns.str.startswith(OURS)]
    rows = {}
    for name, theirs in errors.drop(columns=entry).assign(**{"best peer": peers.min(axis=1)}).items():
        ratios = (errors[entry] / theirs).dropna()
        ahead = f"{(ratios < 1).sum()} of {len(ratios)}"
        rows[name] = {"Ratio": f"{geometric_mean(ratios):.3f}", "Ahead on": ahead, "Worst": f"{ratios.max():.3f}"}
    return pd.DataFrame(rows).T


def plot(runs: pd.DataFrame, path: str) -> None:
    plain = runs[runs["system"] == "lightgbm"].set_index(["dataset", "split"])["error"].rename("plain")
    runs = runs.join(plain, on=["dataset", "split"]).eval("ratio = error / plain")
    axes = (figure := Figure(figsize=(6.5, 3.6), layout="constrained")).add_subplot()
    for system, group in runs.groupby("system"):
        points = group.groupby("budget").agg({"wall": "mean", "ratio": geometric_mean})
        axes.plot(points["wall"], points["ratio"], "o-", label=system)
    axes.set(xlim=0, xlabel="Mean seconds from CSV to predictions", ylabel="Error over default LightGBM's")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--split", type=int, default=0)
    parser.add_argument("--of", default=f"{OURS} 60 s", help="the entry to compare with the rest")
    parser.add_argument("--plot", metavar="PNG")
    flags = parser.parse_args()
    runs = pd.concat(map(pd.read_csv, flags.files)).query("split == @flags.split")
    runs = runs.drop_duplicates(["dataset", "system", "budget"], keep="last")
    entries = runs["system"] + " " + runs["budget"].astype(str) + " s"
    errors = runs.assign(entry=entries).pivot(index="dataset", columns="entry", values="error")
    print(markdown(errors.map("{:.4g}".format)), markdown(standings(errors, flags.of)), sep="\n")
    if flags.plot:
        plot(runs, flags.plot)


if __name__ == "__main__":
    main()
