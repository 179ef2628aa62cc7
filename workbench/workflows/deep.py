"""The report's measures that need the members to be fitted again."""

import math
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pandas as pd

from workbench.api.errors import listed
from workbench.api.losses import row_losses
from workbench.data.splits import Split
from workbench.fitting.member import Member
from workbench.insight.findings import Findings, Tables
from workbench.insight.refits import error_split, halves, refitted_predictions
from workbench.insight.sampling import mean_and_error, sample
from workbench.workers.executor import JobError
from workbench.workflows.ensemble import Ensemble
from workbench.workflows.measuring import Measuring
from workbench.workflows.setup import Setup

TABLES = ("error_split", "drop_column")
REFITS = 6
DROPPED = 5
ENOUGH_ROWS, MOST_VALUES = 2000, 100_000  # to test on

Jobs = list[list[Future[np.ndarray]]]  # for each member, for each split


def measure_deep(setup: Setup, ensemble: Ensemble, found: Tables) -> Findings:
    """The members are joined by their weights alone. `found` tells which features matter most."""
    work = Measuring(setup.bench, math.inf)
    if outside := [one.name for one in ensemble.members if one.is_outside]:
        work.note(f"The refits leave out {listed(outside)}, whose predictions were made elsewhere.")
    if members := [one for one in ensemble.members if not one.is_outside and ensemble.weights[one.name]]:
        weights = np.array([ensemble.weights[one.name] for one in members])
        refitter = _Refitter(setup, work, members, weights / weights.sum())
        try:
            work.keep({"error_split": refitter.error_split()})
            if "importance" in found:
                work.keep({"drop_column": refitter.drop_column(_top_features(found))})
        except JobError as error:
            work.note(f"Could not refit the members. {error}")
    return work.finish()


def _top_features(found: Tables) -> dict[str, list[str]]:
    top, columns = found["importance"].head(DROPPED), found["importance_by_column"]
    return {
        label: columns["column"][columns["first_column"] == first].tolist()
        for label, first in zip(top["feature"], top["first_column"], strict=True)
    }


class _Refitter:
    def __init__(self, setup: Setup, work: Measuring, members: Sequence[Member], weights: np.ndarray) -> None:
        self._setup, self._work, self._members, self._weights = setup, work, members, weights
        problem, self._splits = work.problem, list[Split]()
        for train, test in problem.splits[::-1]:
            if sum(len(split.test) for split in self._splits) < ENOUGH_ROWS:
                self._splits.append(Split(train, test[sample(len(test), MOST_VALUES // problem.task.n_outputs)]))
        self._places = problem.places(np.concatenate([split.test for split in self._splits]))

    def error_split(self) -> pd.DataFrame:
        problem = self._work.problem
        by_split = [halves(problem, split.train, REFITS) for split in self._splits]
        jobs = [self._submit(trains) for trains in zip(*by_split, strict=True)]
        members = np.stack([_predictions(one) for one in jobs], axis=1)
        return error_split(problem.truth[self._places], list(members), self._weights)

    def drop_column(self, features: dict[str, list[str]]) -> pd.DataFrame:
        problem, trains = self._work.problem, [split.train for split in self._splits]
        jobs = [self._submit(trains, columns) for columns in [[], *features.values()]]
        pools = np.stack([np.tensordot(self._weights, _predictions(one), axes=1) for one in jobs])
        losses = row_losses(problem.task.loss, problem.truth.y[self._places], pools)
        means, errors = mean_and_error(problem, self._places, (losses[1:] - losses[0]).T)
        return pd.DataFrame({"feature": list(features), "loss_rise": means, "standard_error": errors})

    def _submit(self, trains: Sequence[np.ndarray], without: Sequence[str] = ()) -> Jobs:
        problem, catalogue, jobs = self._work.problem, self._setup.catalogue, []
        for member in self._members:
            recipe = member.recipe
            if without:
                recipe = replace(
                    recipe, columns=[name for name in recipe.columns or problem.table if name not in without]
                )
            learner, view = catalogue.of_kind("learner")[recipe.learner], catalogue.of_kind("view")[recipe.view]
            arguments = learner, view, replace(member, recipe=recipe, predictions=np.empty(0))
            pairs = zip(trains, self._splits, strict=True)
            jobs.append(
                [self._work.on_problem(refitted_predictions, *arguments, train, split.test) for train, split in pairs]
            )
        return jobs


def _predictions(jobs: Jobs) -> np.ndarray:
    return np.stack([np.concatenate([job.result() for job in member]) for member in jobs])
