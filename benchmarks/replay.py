"""Replay choices on a library of stored predictions, in seconds. library.py makes one.

Every figure is a ratio of test errors, as a geometric mean over the tables, with its standard error.
"""

import argparse
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from workbench import row_losses, solve_weights
from workbench_plugins.combiners.greedy import Greedy
from workbench_plugins.combiners.linear_stack import LinearStack

Blending = Callable[[str, np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # loss, y, out-of-fold and test predictions
RESAMPLES = 12
GROUPS = 4  # of tables, each left out of one choice


def solved(loss: str, y: np.ndarray, validation: np.ndarray, test: np.ndarray, shrinkage: float = 0) -> np.ndarray:
    weights = solve_weights(loss, y, validation)
    return np.tensordot((1 - shrinkage) * weights + shrinkage / len(weights), test, axes=1)


def bagged(loss: str, y: np.ndarray, validation: np.ndarray, test: np.ndarray) -> np.ndarray:
    resamples = np.random.default_rng(0).integers(len(y), size=(RESAMPLES, len(y)))
    return np.mean([solved(loss, y[rows], validation[:, rows], test) for rows in resamples], axis=0)


BLENDINGS: dict[str, Blending] = {
    "weights, bagged": bagged,
    "weights, a fifth of the way to equal": partial(solved, shrinkage=0.2),
    "greedy": lambda loss, y, validation, test: Greedy(loss, 16).fit(validation, y).predict(test),
    "linear_stack": lambda loss, y, validation, test: LinearStack(loss, 20).fit(validation, y).predict(test),
}


@dataclass(frozen=True)
class Fit:
    validation: np.ndarray
    test: np.ndarray
    seconds: float


@dataclass(frozen=True, eq=False)
class Stored:
    """One table's part of the library."""

    loss: str
    y: np.ndarray
    y_test: np.ndarray
    fits: dict[str, Fit]

    @classmethod
    def read(cls, folder: Path) -> "Stored":
        truth, fits = np.load(folder / "truth.npz"), {}
        for file in sorted(set(folder.glob("*.npz")) - {folder / "truth.npz"}):
            with np.load(file) as saved:
                fits[file.stem] = Fit(saved["validation"], saved["test"], float(saved["seconds"]))
        loss = "squared_error" if truth["task"] == "regression" else "log_loss"
        return cls(loss, truth["validation"], truth["test"], fits)

    def matching(self, pattern: str) -> list[str]:
        return [name for name in self.fits if re.fullmatch(pattern, name)]

    def log_error(self, names: Iterable[str], blending: Blending = solved) -> float:
        """Of these recipes' blend. Two classes get log loss too: on a few hundred rows, AUC is far noisier."""
        fits = [self.fits[name] for name in sorted(set(names))]
        validation, test = np.stack([one.validation for one in fits]), np.stack([one.test for one in fits])
        loss = row_losses(self.loss, self.y_test, blending(self.loss, self.y, validation, test)).mean()
        return np.log(loss) / (2 if self.loss == "squared_error" else 1)


Library = dict[str, Stored]


def read_library(folder: Path) -> Library:
    if not (truths := sorted(folder.glob("*/truth.npz"))):
        raise SystemExit(f"There is no library in {folder}. library.py makes one.")
    return {one.parent.name: Stored.read(one.parent) for one in truths}


def ratio(gaps: Sequence[float]) -> str:
    """Of errors, from the gaps between their logarithms."""
    logs = pd.Series(gaps)
    return f"{np.exp(logs.mean()):.4f} ± {logs.sem():.4f}, better on {(logs < -5e-5).sum()} of {len(logs)}"


def worth(library: Library, base: str) -> Iterable[tuple[str, list[float]]]:
    """The blend of the base with each recipe, over that of the base without it."""
    for name in sorted({name for table in library.values() for name in table.fits}):
        pairs = [(table, set(table.matching(base)) - {name}) for table in library.values() if name in table.fits]
        yield name, [table.log_error([*rest, name]) - table.log_error(rest) for table, rest in pairs if rest]


def blendings(library: Library, base: str) -> Iterable[tuple[str, list[float]]]:
    """Each way of blending the base, over solved weights."""
    pairs = [(table, table.matching(base)) for table in library.values()]
    for name, blending in BLENDINGS.items():
        yield name, [table.log_error(names, blending) - table.log_error(names) for table, names in pairs]


def portfolios(library: Library, base: str, size: int) -> Iterable[tuple[str, list[float]]]:
    """Recipes that are picked one by one on other tables, over the base. Each group of tables has its own picks."""
    tables, log_error = list(library.values()), cache(Stored.log_error)
    common = sorted(set.intersection(*(set(table.fits) for table in tables)))

    def picked(judges: list[Stored]) -> tuple[str, ...]:
        chosen: tuple[str, ...] = ()
        while len(chosen) < min(size, len(common)):
            options = [(*chosen, name) for name in common if name not in chosen]
            chosen = min(options, key=lambda names: sum(log_error(table, frozenset(names)) for table in judges))
        return chosen

    choices = [picked([one for at, one in enumerate(tables) if at % GROUPS != group]) for group in range(GROUPS)]
    for count in range(1, len(choices[0]) + 1):
        errors = [table.log_error(choices[at % GROUPS][:count]) for at, table in enumerate(tables)]
        gaps = [error - table.log_error(table.matching(base)) for error, table in zip(errors, tables, strict=True)]
        yield f"{count} picked; the last was {' or '.join(sorted({one[count - 1] for one in choices}))}", gaps


def against(library: Library, other: Library) -> Iterable[tuple[str, list[float]]]:
    """The other library's blend over this one's, of the recipes that both have."""
    pairs = [(library[name], other[name]) for name in library if name in other]
    shared = [own.fits.keys() & theirs.fits.keys() for own, theirs in pairs]
    yield "the other", [b.log_error(names) - a.log_error(names) for (a, b), names in zip(pairs, shared, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--base", default=r"\w+ preset=\d+", help="a pattern for the recipes to compare with (presets)")
    questions = parser.add_mutually_exclusive_group()
    questions.add_argument("--blendings", action="store_true", help=blendings.__doc__)
    questions.add_argument("--portfolio", type=int, metavar="SIZE", help=portfolios.__doc__)
    questions.add_argument("--against", type=Path, metavar="LIBRARY", help=against.__doc__)
    flags = parser.parse_args()
    library = read_library(flags.library)
    if flags.against:
        question, arguments = against, [read_library(flags.against)]
    elif lacking := [name for name, table in library.items() if not table.matching(flags.base)]:
        raise SystemExit(f"--base '{flags.base}' matches no recipe of {', '.join(lacking)}.")
    elif flags.portfolio:
        question, arguments = portfolios, [flags.base, flags.portfolio]
    else:
        question, arguments = blendings if flags.blendings else worth, [flags.base]
    print(f"{question.__doc__}\nEach is a ratio of test errors, so under 1 is better.")
    for name, gaps in question(library, *arguments):
        print(f"{ratio(gaps):40} {name}", flush=True)


if __name__ == "__main__":
    main()
