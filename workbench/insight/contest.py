"""Scoring tuned contenders fairly, and saying how sure a difference between two of them is."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import t

from workbench.data.problem import Problem
from workbench.model.scoring import merit, score, tune_rule

CONFIDENCE = 0.95


def fold_scores(problem: Problem, trials: Sequence[np.ndarray]) -> list[float]:
    """A worker's job. For each fold, the other folds choose the trial and its rule, so more trials do not flatter."""
    truth, scores = problem.truth, []
    for rest, fold in problem.scored_splits:
        rules = [tune_rule(truth[rest], one[rest]) for one in trials]
        merits = [merit(truth[rest], one[rest], rule) for one, rule in zip(trials, rules, strict=True)]
        best = int(np.nan_to_num(merits, nan=-np.inf).argmax())
        scores.append(score(truth[fold], trials[best][fold], rules[best]))
    return scores


def paired_difference(ours: Sequence[float], theirs: Sequence[float], folds: int) -> tuple[float, float]:
    """The mean difference over folds and repeats, and the margin of its interval.

    Folds share training rows, so the plain interval would be too narrow: Nadeau and Bengio 2003.
    """
    gaps = np.subtract(ours, theirs)
    gaps = gaps[np.isfinite(gaps)]
    if len(gaps) < 2:
        return float("nan"), float("nan")
    variance = gaps.var(ddof=1) * (1 / len(gaps) + 1 / max(folds - 1, 1))
    return float(gaps.mean()), float(t.ppf((1 + CONFIDENCE) / 2, len(gaps) - 1) * np.sqrt(variance))
