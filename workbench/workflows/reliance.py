"""Measuring what the model relies on: importance, and then partial dependence for the top few."""

import math
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from workbench.data.target import Target
from workbench.insight.dependence import dependence, grid_of, predicted_on
from workbench.insight.features import ALONE, judged_rows, screened_features, single_features
from workbench.insight.importance import Rises, loss_rises, ranked
from workbench.insight.sampling import Sizes, row_cost, sample
from workbench.insight.subject import Feature, Subject
from workbench.model.calibration import Calibration
from workbench.store.pool import Pool
from workbench.workflows.ensemble import Ensemble
from workbench.workflows.measuring import Measuring

FEWEST_FOLDS = 2
FEWEST_ROWS = 100
SCREENING_SHARE, SHUFFLING_SHARE = 0.35, 0.55  # of the time that is left when each begins


def subjects_of(work: Measuring, pool: Pool, ensemble: Ensemble, sizes: Sizes) -> list[Subject]:
    """The last folds, as many as it takes to have enough rows."""
    subjects: list[Subject] = []
    for fold, split in [*enumerate(work.problem.scored_splits)][::-1][: sizes.folds]:
        if len(subjects) >= FEWEST_FOLDS and sum(len(one.places) for one in subjects) >= sizes.rows:
            break
        graph, places = ensemble.fold_graph(work.problem, pool, fold), split.test[sample(len(split.test), sizes.rows)]
        outside = {one.name: one.predictions[places] for one in ensemble.members if one.name in graph.outside}
        nodes = [  # stored predictions are calibrated already
            node if node.parts else replace(node, calibration=Calibration()) for node in graph.members
        ]
        subjects.append(Subject(replace(graph, members=nodes), ensemble.plugins, places, outside))
    return subjects


def find_features(work: Measuring, ensemble: Ensemble, subject: Subject, sizes: Sizes) -> Future[list[Feature]]:
    if (columns := work.problem.task.n_columns) <= sizes.columns:
        return work.on_problem(single_features)
    work.note(
        f"The {columns:,} columns were screened, and the {ALONE} that move the model most were measured singly. "
        "The others were shuffled in blocks, and each has an equal share of its block's importance."
    )
    places = sample(len(work.problem.scored), judged_rows(work.problem))
    arguments = subject, places, ensemble.blend.predictions[places], SCREENING_SHARE * work.left()
    return work.on_problem(screened_features, *arguments)


def shuffle(
    work: Measuring, subjects: Sequence[Subject], features: Sequence[Feature], sizes: Sizes
) -> list[Future[Rises]]:
    rows = sum(len(one.places) for one in subjects)
    affordable = max(sizes.cells // (len(features) * row_cost(work.problem)), FEWEST_ROWS)
    share = min(max(rows, sizes.rows // 2), sizes.rows, affordable) / rows
    seconds = work.each_of(len(subjects), SHUFFLING_SHARE)
    return [work.on_problem(loss_rises, one, features, math.ceil(share * len(one.places)), seconds) for one in subjects]


def rank(work: Measuring, features: Sequence[Feature], jobs: Sequence[Future[Rises]]) -> list[Feature]:
    """The most important first."""
    if not (folds := list(work.gather("the importances", jobs, 0.8, needed=1).values())):
        return []
    order, tables = ranked(work.problem, features, folds)
    work.keep(tables)
    if (rows := sum(len(fold.places) for fold in folds)) < (
        held_out := sum(len(s.test) for s in work.problem.scored_splits)
    ):
        work.note(f"Importances were measured on a sample: {rows:,} of {held_out:,} held-out rows.")
    return order


def trace(work: Measuring, target: Target, subjects: Sequence[Subject], order: Sequence[Feature], sizes: Sizes) -> None:
    if not (grid := grid_of(work.problem, order)):
        return
    points = sum(len(donors) for _, donors in grid)
    rows = np.clip(sizes.cells // (4 * points * row_cost(work.problem)), 20, sizes.rows // 10)
    arguments = grid, math.ceil(rows / len(subjects)), work.each_of(len(subjects), 0.4)
    jobs = [work.on_problem(predicted_on, one, *arguments) for one in subjects]
    if folds := list(work.gather("partial dependence", jobs).values()):
        work.keep(dependence(work.problem, target, grid, folds))
