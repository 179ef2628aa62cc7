"""race.py's errors on TabArena's first fold beside published ones, as a Markdown table and a plot against compute."""

import argparse

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from results import OURS, markdown

FOUR_HOURS = 4 * 3600 * 8  # core-seconds: AutoGluon's budget there
SHOWN = {
    "TA-TABPFN-3 (default)": "TabPFN-3",
    "AutoGluon 1.5 (extreme, 4h)": "AutoGluon 1.5, extreme",
    "TABICLV2 (default)": "TabICLv2",
    "REALMLP_GPU (tuned + ensemble)": "RealMLP, tuned and ensembled",
    "AutoGluon 1.4 (best, 4h)": "AutoGluon 1.4, best",
    "CAT (tuned + ensemble)": "CatBoost, tuned and ensembled",
    "GBM (tuned + ensemble)": "LightGBM, tuned and ensembled",
}
YARDSTICK = "AutoGluon 1.5 (extreme, 4h)"


def read_published(path: str, tasks: pd.Index) -> pd.DataFrame:
    """Every method needs an error for every task, or ranks and ratios would be over different tasks."""
    table = pd.read_csv(path)
    if lacking := [name for name in ["method", *tasks] if name not in table]:
        raise SystemExit(f"{path} needs a column `method`, and one for each task. It lacks: {', '.join(lacking)}.")
    errors = table.set_index("method")[tasks].apply(pd.to_numeric, errors="coerce")
    if faulty := [f"{errors.index[row]} on {tasks[column]}" for row, column in np.argwhere(~(errors > 0))]:
        raise SystemExit(f"{path} needs an error above 0 for {faulty[0]}. Cells without one: {len(faulty)}.")
    return errors


def shown(published: pd.DataFrame) -> pd.Index:
    """A few of TabArena's methods, or all the rows of a file that names them otherwise."""
    known = pd.Index(SHOWN).intersection(published.index)
    return known if len(known) == len(SHOWN) else published.index


def standing(ours: pd.Series, published: pd.DataFrame) -> str:
    logs = np.log(ours / published.loc[shown(published)].rename(SHOWN))
    columns = {
        "Ratio": np.exp(logs.mean(axis=1)).map("{:.3f}".format) + logs.sem(axis=1).map(" ± {:.3f}".format),
        "Median": np.exp(logs.median(axis=1)).map("{:.3f}".format),
        "Ahead on": (logs < 0).sum(axis=1),
        "Worst": np.exp(logs.max(axis=1)).map("{:.3f}".format),
    }
    ranks = pd.concat([published, ours.to_frame(OURS).T]).rank().mean(axis=1).rank()
    return f"{markdown(pd.DataFrame(columns))}\nBy mean rank it is number {ranks[OURS]:.0f} of {len(ranks)}.\n"


def plot(errors: pd.DataFrame, published: pd.DataFrame, cores: int, path: str) -> None:
    """The other methods' times are not in the file, so they are lines."""
    if YARDSTICK not in published.index:
        raise SystemExit(f"The plot needs the method {YARDSTICK!r}, which is its yardstick.")
    ours, theirs = (np.exp(np.log(one / published.loc[YARDSTICK]).mean(axis=1)) for one in (errors, published))
    axes = (figure := Figure(figsize=(8.5, 4.2), layout="constrained")).add_subplot()
    axes.plot(cores * ours.index, ours, "o-", label=f"{OURS}, on {cores} cores")
    for place, method in enumerate(shown(published), start=1):
        name = SHOWN.get(method, method)
        if method.endswith("4h)"):
            axes.plot(FOUR_HOURS, theirs[method], "s", color=f"C{place}", label=name)
        else:
            axes.axhline(theirs[method], color=f"C{place}", linestyle=":", label=name)
    axes.set(xscale="log", xlabel="Budget in core-seconds (GPUs not counted)", ylabel="Error over AutoGluon 1.5's")
    axes.set_title(f"Geometric mean of {errors.shape[1]} TabArena tasks")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results")
    parser.add_argument(
        "published", help="a CSV file of errors, with a row for each `method` and a column for each task"
    )
    parser.add_argument("--cores", type=int, default=2, help="that the race had")
    parser.add_argument("--plot", metavar="PNG")
    flags = parser.parse_args()
    runs = pd.read_csv(flags.results).query(f"system == '{OURS}' and split == 0")
    errors = runs.pivot_table("error", "budget", "dataset", "last").dropna(axis="columns")
    published = read_published(flags.published, errors.columns)
    for budget, ours in errors.iterrows():
        print(f"At {budget} s, on {len(ours)} tasks, our error over that of:\n\n{standing(ours, published)}")
    if flags.plot:
        plot(errors, published, flags.cores, flags.plot)


if __name__ == "__main__":
    main()
