"""Which recipes should open a search? Presets and random recipes are picked greedily, for what they add together."""

import argparse
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tables import METRICS, Table, add_table_flags, find_tables
from workbench import Learner
from workbench.data.dataset import read_dataset
from workbench.data.problem import Problem
from workbench.data.roles import Roles
from workbench.data.truth import Truth
from workbench.fitting.bench import Bench
from workbench.fitting.learner import choose_view
from workbench.fitting.member import Order
from workbench.fitting.proposal import preset_for, propose
from workbench.fitting.training import fit_member
from workbench.workers.executor import Executor
from workbench.workflows.discovery import Discovery
from workbench.workflows.options import Options
from workbench.workflows.setup import pose
from workbench.workflows.workers import start_workers

SECONDS = 3.0  # what one fold of a member gets in a search of 60 s
PRESETS = 5
TUNED = ("lightgbm", "xgboost", "mlp", "kernel_ridge")

Fitted = tuple[Truth, dict[str, np.ndarray]]  # a table's holdout, and each recipe's predictions for it


def bench_for(table: Table, executor: Executor) -> Bench:
    dataset = read_dataset(table.read(), Roles(target=table.target, task=table.task))
    options = Options(metric=METRICS[table.task], holdout=0.35)
    return pose(dataset, options, Discovery(executor, []), executor).bench


def drawn(learner: Learner, problem: Problem, seed: int) -> dict:
    """Random settings. The target's power is left to the presets, which know its skew."""
    task = replace(problem.task, n_rows=10_000, n_columns=20, skew=0.0)
    return propose(lambda trial: (choose_view(trial, learner), learner.build(trial, task)), [], {}, seed).settings


def orders(bench: Bench, draws: int) -> Iterator[Order]:
    for learner in bench.lineup.learners:
        turns = [turn for turn in range(PRESETS) if preset_for(learner.presets, bench.problem.task, turn)]
        recipes = {f"{learner.name} preset {turn}": (turn, {}) for turn in turns}
        for seed in range(draws if learner.name in TUNED else 0):
            settings = drawn(learner, bench.problem, seed)
            words = (
                f"{key}={value:.2g}" if type(value) is float else f"{key}={value}" for key, value in settings.items()
            )
            recipes[f"{learner.name} {' '.join(words)}"] = 0, settings
        views = bench.lineup.views_of(learner)
        for seed, (name, (turn, fixed)) in enumerate(recipes.items()):
            yield Order(name, learner, views, turn, seed, [], SECONDS, math.inf, None, fixed)


def fit_all(bench: Bench, draws: int) -> Fitted:
    jobs = [bench.executor.submit(fit_member, bench.shared_problem, one, timeout=600) for one in orders(bench, draws)]
    outcomes = [job.result()[0] for job in jobs]
    return bench.problem.truth, {one.name: one.member.predictions for one in outcomes if one.member}


def log_error(tables: Sequence[Fitted], names: Sequence[str]) -> float:
    """Of these recipes' best average, as a mean over tables. Squared errors count by their roots."""
    logs = []
    for truth, predictions in tables:
        loss = truth.mean_loss(truth.best_average(np.stack([predictions[name] for name in names])))
        logs.append(math.log(loss) / (2 if truth.loss == "squared_error" else 1))
    return float(np.mean(logs))


def pick(tables: Sequence[Fitted], names: Sequence[str], count: int) -> list[str]:
    picked: list[str] = []
    for _ in range(count):
        picked.append(
            min((name for name in names if name not in picked), key=lambda n: log_error(tables, [*picked, n]))
        )
    return picked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_flags(parser)
    parser.add_argument("--draws", type=int, default=10, help="random recipes for each of the main learners")
    parser.add_argument("--size", type=int, default=8, help="of the portfolio")
    flags = parser.parse_args()
    with start_workers(None) as executor:
        tables = [fit_all(bench_for(table, executor), flags.draws) for table in find_tables(flags.folder, flags.on)]
    names = [name for name in tables[0][1] if all(name in predictions for _, predictions in tables)]
    today = [f"{learner} preset {turn}" for turn in range(PRESETS) for learner in TUNED]
    today = [name for name in today if name in names][: flags.size]
    picked, yardstick = pick(tables, names, flags.size), log_error(tables, today)
    ratios = {name: math.exp(log_error(tables, picked[: n + 1]) - yardstick) for n, name in enumerate(picked)}
    print(f"Error over that of today's first {len(today)} presets, as each recipe joins:")
    print(pd.Series(ratios).round(4).to_csv(sep="\t", header=False))
    unseen = [
        log_error([table], pick([other for other in tables if other is not table], names, flags.size))
        for table in tables
    ]
    print(f"With each table left out of the choice: {math.exp(np.mean(unseen) - yardstick):.4f}")


if __name__ == "__main__":
    main()
