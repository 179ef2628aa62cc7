"""race.py's results as Markdown tables, and as a plot of error against time."""

import argparse

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

OURS = "workbench"
UNTIMED = "lightgbm"  # it takes no budget, so it is a peer at every one


def geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


def markdown(table: pd.DataFrame) -> str:
    rows = [["", *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples()]
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)


def states(runs: pd.DataFrame, entry: str) -> pd.DataFrame:
    """The entry's error over each other's, and over that of each table's best peer with the same budget."""
    errors, ours = runs.pivot(index="dataset", columns="entry", values="error"), runs[runs["entry"] == entry]
    is_matched = runs["budget"].isin(ours["budget"]) | (runs["system"] == UNTIMED)
    peers = runs[~runs["system"].str.startswith(OURS) & is_matched]
    errors["best peer"], rows = peers.groupby("dataset")["error"].min(), {}
    for name, theirs in errors.drop(columns=entry).items():
        if len(ratios := (errors[entry] / theirs).dropna()):
            ahead = f"{(ratios < 1).sum()} of {len(ratios)}"
            rows[name] = {"Ratio": f"{geometric_mean(ratios):.3f}", "Ahead on": ahead, "Worst": f"{ratios.max():.3f}"}
    return pd.DataFrame(rows).T


def plot(runs: pd.DataFrame, path: str) -> None:
    """On the tables that every entry has an error for, or the points could not be compared."""
    runs = runs[~runs["system"].str.startswith(f"{OURS}-")]
    errors = runs.pivot(index="dataset", columns="entry", values="error").dropna()
    plain = runs[runs["system"] == UNTIMED].groupby("dataset")["error"].mean()
    if plain.empty:
        raise SystemExit("The plot needs results of `lightgbm`, which is its yardstick.")
    runs = runs[runs["dataset"].isin(errors.index)].assign(ratio=runs["error"] / runs["dataset"].map(plain))
    axes = (figure := Figure(figsize=(7.5, 3.6), layout="constrained")).add_subplot()
    for system, group in runs.groupby("system"):
        points = group.groupby("budget").agg({"wall": "mean", "ratio": geometric_mean})
        axes.plot(points["wall"], points["ratio"], "o-", label=system)
    axes.set(xscale="log", xlabel="Mean seconds from CSV to predictions", ylabel="Error over default LightGBM's")
    axes.set_title(f"Geometric mean of {len(errors)} tables")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(LogFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)  # inside, its markers would pass for results
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="from one machine; of repeated runs, the last counts")
    parser.add_argument("--split", type=int, default=0)
    parser.add_argument("--accuracy", action="store_true", help="show the runs that asked for accuracy")
    parser.add_argument("--of", help=f"the entry to compare with the rest; default: '{OURS} 60 s', or the first")
    parser.add_argument("--plot", metavar="PNG")
    flags = parser.parse_args()
    runs = pd.concat(map(pd.read_csv, flags.files), ignore_index=True)
    runs = runs[(runs["split"] == flags.split) & ((runs["metric"] == "accuracy") == flags.accuracy)]
    if runs.empty:
        raise SystemExit("No results match that --split and --accuracy.")
    budgets = (" " + runs["budget"].astype(str) + " s").mask(runs["system"] == UNTIMED, "")
    runs = runs.assign(entry=runs["system"] + budgets)
    runs = runs.drop_duplicates(["dataset", "entry"], keep="last")
    entries = sorted(set(runs["entry"]), key=lambda name: (name != f"{OURS} 60 s", not name.startswith(OURS), name))
    if (entry := flags.of or entries[0]) not in entries:
        raise SystemExit(f"--of takes one of: {', '.join(entries)}.")
    errors = runs.pivot(index="dataset", columns="entry", values="error")[entries]
    print(markdown(errors.map("{:.4g}".format, na_action="ignore").fillna("")))
    print(f"The error of {entry}, over that of:\n\n{markdown(states(runs, entry))}")
    if flags.plot:
        plot(runs, flags.plot)


if __name__ == "__main__":
    main()
