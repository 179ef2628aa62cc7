"""Where does diversity pay? Replays on a library from library.py, which may have been made with --shift.

Every figure is a ratio of test errors, with diversity over without, as a geometric mean with its standard error.
"""

import argparse
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from replay import Stored, ratio, read_library, solved
from workbench import Metric
from workbench.compose.cost import Cost
from workbench.compose.screening import Preference, Screen
from workbench.data.posing.heads import Value
from workbench.data.posing.truth import Truth

SIZES = (2, 3, 5, 16)
REWARDS = (0.1, 0.3, 1.0)
TRAINED = (3, 6)


@cache
def screen_of(table: Stored, names: tuple[str, ...]) -> Screen:
    truth = Truth(Value("y"), Metric("any", np.mean, needs="values"), table.y)
    return Screen.of(truth, [table.fits[name].validation for name in names], Cost.summed(dict.fromkeys(names, 1.0)))


def chosen_error(table: Stored, names: tuple[str, ...], size: int, reward: float) -> float:
    """Of the members, with solved or equal weights, that have the least loss less the reward for their diversity."""
    screen, options = screen_of(table, names), []
    for is_equal in (False, True):
        chosen = screen.select(preference := Preference(size, reward=reward, is_equal=is_equal))
        options.append((preference.coefficients @ screen.estimate(chosen, is_equal), is_equal, chosen))
    _, is_equal, chosen = min(options)
    return table.log_error(
        [names[one] for one in chosen], (lambda *given: given[3].mean(axis=0)) if is_equal else solved
    )


def in_choosing(tables: list[Stored], names: tuple[str, ...]) -> Iterator[tuple[str, list[float]]]:
    for size in SIZES:
        plain = np.array([chosen_error(table, names, size, 0) for table in tables])
        for reward in REWARDS:
            rewarded = [chosen_error(table, names, size, reward) for table in tables]
            yield f"up to {size} members, chosen with a reward of {reward}", list(rewarded - plain)


def in_training(tables: list[Stored], names: tuple[str, ...]) -> Iterator[tuple[str, list[float]]]:
    """Which few recipes to train, when their losses and disagreements are predicted from the other tables."""
    forms = np.stack([screen_of(table, names).form for table in tables])

    def error(at: int, count: int, reward: float, has_niches: bool) -> float:
        others = np.delete(forms, at, axis=0)
        alone = np.einsum("tii->ti", others)
        losses, apart = np.median(alone, axis=0), np.median(alone[..., None] + alone[:, None] - 2 * others, axis=0)
        chosen = [int(losses.argmin())]
        while len(chosen) < count:
            taken = [names[one].split()[0] for one in chosen] * has_niches
            free = [one for one, name in enumerate(names) if one not in chosen and name.split()[0] not in taken]
            chosen.append(min(free, key=lambda one: losses[one] - reward * apart[one, chosen].min()))
        return tables[at].log_error(names[one] for one in chosen)

    ways = {"by predicted disagreement too": (1.0, False), "one of each learner": (0.0, True)}
    for count in TRAINED:
        for way, how in ways.items():
            gaps = [error(at, count, *how) - error(at, count, 0, False) for at in range(len(tables))]
            yield f"{count} recipes trained, {way}", gaps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--base", default=r"\w+( preset=\d+)?", help="a pattern for the recipes to use")
    flags = parser.parse_args()
    tables = list(read_library(flags.library).values())
    names = tuple(sorted(set.intersection(*(set(table.matching(flags.base)) for table in tables))))
    for question in (in_choosing, in_training):
        for name, gaps in question(tables, names):
            print(f"{ratio(gaps):40} {name}", flush=True)


if __name__ == "__main__":
    main()
