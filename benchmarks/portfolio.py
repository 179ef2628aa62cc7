"""Which recipes should open a search? Presets and random recipes are picked greedily, for what they add together."""

import argparse
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tables import METRICS, Table, add_table_flags, find_tables
from workbench import Learner
from workbench.data.problem import Problem
from workbench.data.truth import Truth
from workbench.fitting.context import SearchContext
from workbench.fitting.member import MemberJob
from workbench.fitting.proposal import preset_for, propose_for
from workbench.fitting.training import fit_member
from workbench.options.search import Options
from workbench.steps.inputs import load_plugins, read_inputs
from workbench.steps.problem import pose_problem
from workbench.workers.executor import Executor
from workbench.workers.start import start_workers

SECONDS = 3.0  # what one fold of a member gets in a search of 60 s
PRESETS = 5
TUNED = ("lightgbm", "xgboost", "mlp", "kernel_ridge")

Fitted = tuple[Truth, dict[str, np.ndarray]]  # a table's holdout, and each recipe's predictions for it


def context_for(table: Table, executor: Executor) -> SearchContext:
    options = Options(target=table.target, task=table.task, metric=METRICS[table.task], holdout=0.35)
    return pose_problem(read_inputs(table.read(), *load_plugins(options, executor))).context


def drawn(learner: Learner, problem: Problem, seed: int) -> dict:
    """Random settings. The target's power is left to the presets, which know its skew."""
    task = replace(problem.task, n_rows=10_000, n_columns=20, skew=0.0)
    return propose_for(replace(learner, presets=()), task, 0, seed).settings


def member_jobs(context: SearchContext, draws: int) -> Iterator[MemberJob]:
    for learner in context.selected.learners:
        turns = [turn for turn in range(PRESETS) if preset_for(learner.presets, context.problem.task, turn)]
        recipes = {f"{learner.name} preset {turn}": (turn, {}) for turn in turns}
        for seed in range(draws if learner.name in TUNED else 0):
            settings = drawn(learner, context.problem, seed)
            words = (
                f"{key}={value:.2g}" if type(value) is float else f"{key}={value}" for key, value in settings.items()
            )
            recipes[f"{learner.name} {' '.join(words)}"] = 0, settings
        views = context.selected.views_of(learner)
        for seed, (name, (turn, fixed)) in enumerate(recipes.items()):
            yield MemberJob(name, learner, views, seed, turn, seconds=SECONDS, fixed=fixed)


def fit_all(context: SearchContext, draws: int) -> Fitted:
    futures = [context.submit(fit_member, job, timeout=600) for job in member_jobs(context, draws)]
    outcomes = [future.result()[0] for future in futures]
    return context.problem.truth, {one.name: one.member.predictions for one in outcomes if one.member}


def log_error(tables: Sequence[Fitted], names: Sequence[str]) -> float:
    """Of these recipes' best average, as a mean over tables. Squared errors count by their roots."""
    logs = []
    for truth, predictions in tables:
        loss = truth.mean_loss(truth.best_average(np.stack([predictions[name] for name in names])))
        logs.append(math.log(loss) / truth.loss.degree)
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
        tables = [fit_all(context_for(table, executor), flags.draws) for table in find_tables(flags.folder, flags.on)]
    names = [name for name in tables[0][1] if all(name in predictions for _, predictions in tables)]
    today = [f"{learner} preset {turn}" for turn in range(PRESETS) for learner in TUNED]
    today = [name for name in today if name in names][: flags.size]
    picked, baseline = pick(tables, names, flags.size), log_error(tables, today)
    ratios = {name: math.exp(log_error(tables, picked[: n + 1]) - baseline) for n, name in enumerate(picked)}
    print(f"Error over that of today's first {len(today)} presets, as each recipe joins:")
    print(pd.Series(ratios).round(4).to_csv(sep="\t", header=False))
    unseen = [
        log_error([table], pick([other for other in tables if other is not table], names, flags.size))
        for table in tables
    ]
    print(f"With each table left out of the choice: {math.exp(np.mean(unseen) - baseline):.4f}")


if __name__ == "__main__":
    main()
