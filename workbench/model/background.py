"""A few made-up rows, with weights, that stand for a whole table when a prediction is explained.

Many candidates are drawn, each a mixture of a group of like rows, with cells that stand for bins of the columns.
A few are then chosen and weighted so that their traits have the same means as the table's. The traits are what the
predictions depend on, so a rare flag that matters gets a row whose weight is the flag's share.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from workbench.data.columns.bins import CROWD, Bins
from workbench.data.sampling import sample

ROWS = 20
MOST_ROWS = 50_000  # that are summarised
MOST_CELLS = 2_000_000
FEWEST_ROWS = 1000
CANDIDATES = 1000
PARTS = 48
TREE_ROWS = 5000
TREE_COLUMNS = 30
TREES = 30
BOOSTER = {"num_leaves": 16, "learning_rate": 0.3, "min_data_in_leaf": 3, "num_threads": 1, "verbosity": -1}
MATCHED_COLUMNS = 100
MATCHED_OUTPUTS = 8
MATCHED_RANKS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
SWEEPS = 4
PASSES = 3
# How much each kind of trait counts, where the predictions have a spread of one.
EFFECT_SCALE = 4.0
LEAF_SCALE = 2.0
LEAST_RANK_SCALE = 0.03
RIDGE = 0.0005  # it spreads the weight over the rows


@dataclass(frozen=True)
class Background:
    rows: pd.DataFrame
    weights: np.ndarray  # they add up to one


def background_of(table: pd.DataFrame, rows: np.ndarray, predictions: np.ndarray, count: int = ROWS) -> Background:
    """Make a background of at most `count` rows, the heaviest first. `predictions` are for these `rows`."""
    most = int(np.clip(MOST_CELLS // table.shape[1], FEWEST_ROWS, MOST_ROWS))
    drawn = np.union1d(sample(len(table), most), rows[sample(len(rows), most // 4)])
    is_drawn = np.isin(rows, drawn)
    known = np.searchsorted(drawn, rows[is_drawn])
    outputs = _standard(predictions[is_drawn])
    columns = [_in_order(Bins.of(cells), known, outputs) for _, cells in table.take(drawn).items()]
    codes = np.column_stack([column.codes for column in columns])
    effects = _additive_effects(columns, known, outputs)
    top = list(effects)[:TREE_COLUMNS]

    mixtures = _mixtures(columns, codes, _parts(codes[:, top], known, outputs))
    blank = [len(column.cells) - 1 for column in columns]
    candidates = pd.DataFrame(
        {
            name: column.cells[own]
            for name, column, own in zip(table, columns, np.vstack([mixtures, blank]).T, strict=True)
        }
    )
    allowed = np.flatnonzero(~_are_someones(candidates.iloc[:-1], table))
    if not len(allowed):  # a tiny table of levels, in which every mixture is a real row
        return Background(candidates.tail(1).reset_index(drop=True), np.ones(1))

    mixtures = mixtures[allowed]
    traits = [_column_traits(columns[index], effect)[mixtures[:, index]] for index, effect in effects.items()]
    traits.append(_leaf_traits(codes[:, top], known, outputs[:, 0], mixtures[:, top]))
    chosen, weights = _herded(np.hstack(traits), count)
    return Background(candidates.take(allowed[chosen]).reset_index(drop=True), weights)


def _standard(predictions: np.ndarray) -> np.ndarray:
    """The outputs that vary most, centred, with a variance of one in all."""
    centred = predictions - predictions.mean(axis=0, dtype=float)
    centred = centred[:, np.argsort(-centred.var(axis=0), kind="stable")[:MATCHED_OUTPUTS]]
    return centred / (np.sqrt(centred.var(axis=0).sum()) or 1)


def _means_by_bin(column: Bins, known: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The mean outputs, shaped (bins, outputs), and shrunk as if each bin had one more row, of zeros."""
    codes = column.codes[known]
    size = len(column.cells)
    sums = np.column_stack([np.bincount(codes, output, size) for output in outputs.T])
    return sums / (np.bincount(codes, minlength=size)[:, None] + 1)


def _in_order(column: Bins, known: np.ndarray, outputs: np.ndarray) -> Bins:
    """Levels have no order of their own, so they take that of their predictions."""
    if not isinstance(column.cells, pd.Categorical):
        return column
    means = _means_by_bin(column, known, outputs[:, :1])[:-1, 0]
    return column.reordered(np.append(np.argsort(means, kind="stable"), len(means)))


def _additive_effects(columns: list[Bins], known: np.ndarray, outputs: np.ndarray) -> dict[int, np.ndarray]:
    """Find by backfitting what each bin adds to the mean prediction, by column and the strongest first."""

    def strength(index: int, effect: np.ndarray) -> float:
        by_chance = len(effect) / len(known)
        return float(columns[index].shares @ (effect**2).sum(axis=1)) - by_chance

    alone = [strength(index, _means_by_bin(column, known, outputs)) for index, column in enumerate(columns)]
    chosen = np.argsort(alone, kind="stable")[::-1][:MATCHED_COLUMNS].tolist()
    effects = {index: np.zeros((len(columns[index].cells), outputs.shape[1])) for index in chosen}
    residuals = outputs.copy()
    for index in chosen * SWEEPS:
        step = _means_by_bin(columns[index], known, residuals)
        effects[index] += step
        residuals -= step[columns[index].codes[known]]
    centred = {index: effect - columns[index].shares @ effect for index, effect in effects.items()}
    return dict(sorted(centred.items(), key=lambda pair: -strength(*pair)))


def _parts(codes: np.ndarray, known: np.ndarray, outputs: np.ndarray) -> list[np.ndarray]:
    """The rows of each leaf of a tree that imitates the predictions."""
    from sklearn.tree import DecisionTreeRegressor

    some = sample(len(known), TREE_ROWS)
    tree = DecisionTreeRegressor(max_leaf_nodes=PARTS, min_samples_leaf=CROWD, random_state=0)
    leaves = tree.fit(codes[known[some]], outputs[some]).apply(codes)
    return [np.flatnonzero(leaves == leaf) for leaf in np.unique(leaves)]


def _mixtures(columns: list[Bins], codes: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
    """Rows of bins. Each is a random sum over all of a part's rows, so its columns go together as they do there."""
    generator = np.random.default_rng(0)
    mixtures = []
    ranks = np.column_stack([column.ranks[column.codes] for column in columns])
    for part in parts:
        share = (1 / len(parts) + len(part) / len(codes)) / 2  # a small part needs candidates too
        centred = ranks[part] - ranks[part].mean(axis=0)
        sums = generator.normal(size=(int(share * CANDIDATES) + 1, len(part))) @ centred
        quantiles = scipy.special.ndtr(sums / (np.linalg.norm(centred, axis=0) + 1e-12))
        places = np.minimum(quantiles * len(part), len(part) - 1).astype(int)
        mixtures.append(np.take_along_axis(np.sort(codes[part], axis=0), places, axis=0))
    return np.vstack(mixtures)


def _are_someones(candidates: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    """Among coarse columns, a mixture may be a real row by chance. That matters unless a crowd has the same row."""
    names = [name for name, dtype in table.dtypes.items() if not isinstance(dtype, pd.StringDtype)]
    alike = np.arange(len(table))
    for name in names:
        if len(alike):
            alike = alike[table[name].take(alike).isin(candidates[name])]
    if not names or not len(alike):
        return np.zeros(len(candidates), bool)
    both = pd.concat([candidates[names], table.take(alike)[names]])
    groups = both.groupby(names, dropna=False, observed=True, sort=False).ngroup().to_numpy()
    holders = np.bincount(groups[len(candidates) :], minlength=len(both))[groups[: len(candidates)]]
    return (holders > 0) & (holders < CROWD)


def _column_traits(column: Bins, effect: np.ndarray) -> np.ndarray:
    """For each bin: its effect, and which of some quantiles it lies under. Each averages zero over the table."""
    is_under = column.ranks[:, None] < MATCHED_RANKS
    importance = np.sqrt(column.shares @ (effect**2).sum(axis=1)) + LEAST_RANK_SCALE
    return np.hstack([EFFECT_SCALE * effect, importance * (is_under - column.shares @ is_under)])


def _leaf_traits(codes: np.ndarray, known: np.ndarray, output: np.ndarray, mixtures: np.ndarray) -> np.ndarray:
    """For interactions: what each leaf of a booster that imitates the predictions adds to a row, and their sum."""
    import lightgbm

    some = sample(len(known), TREE_ROWS)
    booster = lightgbm.train(BOOSTER, lightgbm.Dataset(codes[known[some]], output[some], params=BOOSTER), TREES)
    real, made_up = (np.asarray(booster.predict(one, pred_leaf=True, num_threads=1)) for one in (codes, mixtures))
    blocks = []
    for tree in range(booster.num_trees()):
        shares = np.bincount(real.reshape(len(codes), -1)[:, tree]) / len(codes)
        values = [booster.get_leaf_output(tree, leaf) for leaf in range(len(shares))]
        is_in = made_up.reshape(len(mixtures), -1)[:, [tree]] == np.arange(len(shares))
        blocks.append((is_in - shares) * values)
    leaves = np.hstack(blocks)
    return LEAF_SCALE * np.column_stack([leaves, leaves.sum(axis=1)])


def _herded(traits: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and weights whose mean traits are near zero (Huszár and Duvenaud 2012, optimally weighted herding)."""
    kernel = traits @ traits.T + RIDGE * np.eye(len(traits))

    def best_beside(chosen: list[int]) -> int:
        shared = kernel[:, chosen]
        explained = shared @ np.linalg.inv(shared[chosen])
        novelty = np.maximum(kernel.diagonal() - (explained * shared).sum(axis=1), RIDGE)
        gains = np.maximum(1 - explained.sum(axis=1), 0) ** 2 / novelty
        gains[chosen] = -1
        return int(gains.argmax())

    chosen: list[int] = []
    for _ in range(min(count, len(traits))):
        chosen.append(best_beside(chosen))
    for _ in range(PASSES * len(chosen)):  # each in turn may give way to a better one
        chosen = [*chosen[1:], best_beside(chosen[1:])]
    root = np.linalg.cholesky(kernel[np.ix_(chosen, chosen)])
    weights = scipy.optimize.nnls(root.T, np.linalg.solve(root, np.ones(len(chosen))))[0]
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    return np.array(chosen)[order], weights[order] / weights.sum()
