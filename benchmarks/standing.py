"""race.py's errors on TabArena's first fold beside published ones, as a Markdown table."""

import argparse

import numpy as np
import pandas as pd

from results import OURS, markdown

SHOWN = {
    "TA-TABPFN-3 (default)": "TabPFN-3",
    "AutoGluon 1.5 (extreme, 4h)": "AutoGluon 1.5, extreme",
    "TABICLV2 (default)": "TabICLv2",
    "REALMLP_GPU (tuned + ensemble)": "RealMLP, tuned and ensembled",
    "AutoGluon 1.4 (best, 4h)": "AutoGluon 1.4, best",
    "CAT (tuned + ensemble)": "CatBoost, tuned and ensembled",
    "GBM (tuned + ensemble)": "LightGBM, tuned and ensembled",
}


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results")
    parser.add_argument(
        "published", help="a CSV file of errors, with a row for each `method` and a column for each task"
    )
    flags = parser.parse_args()
    runs = pd.read_csv(flags.results).query(f"system == '{OURS}' and split == 0")
    errors = runs.pivot_table("error", "budget", "dataset", "last").dropna(axis="columns")
    published = read_published(flags.published, errors.columns)
    for budget, ours in errors.iterrows():
        print(f"At {budget} s, on {len(ours)} tasks, our error over that of:\n\n{standing(ours, published)}")


if __name__ == "__main__":
    main()
