"""CatBoost's saved trees, applied to an export's tensor. Its own ONNX export refuses categories."""

import json
import tempfile
from pathlib import Path
from typing import Any

import catboost
import numpy as np
import pandas as pd

from workbench import Columns, UserError
from workbench_plugins.learners._estimator import Json
from workbench_plugins.learners._lookup import Tree, looked_up

MULTIPLIER = 0x4906BA494954CB65  # with which CatBoost joins hashes


def catboost_scores(model: catboost.CatBoost, table: Columns, X: Any) -> Any:
    """`X` holds the table's values in single precision."""
    saved = _as_json(model, table)
    features = _Features(saved, table, X)
    trees = []
    values = list[list[float]]()
    scale, biases = saved["scale_and_bias"]
    for number, tree in enumerate(saved["oblivious_trees"]):
        splits = [features.splits[split["split_index"]] for split in reversed(tree["splits"] or [])]
        trees.append(_as_heap(splits, len(values)) | {"output": number})
        values += np.reshape(tree["leaf_values"], (-1, len(biases))).tolist()
    inputs: Any = np.column_stack(features.columns)
    leaves = inputs.trees(trees, len(trees)).astype(int)
    return scale * looked_up(np.array(values), leaves).sum(axis=1) + np.array(biases)


class _Features:
    """What the trees split on: numbers, flags for single categories, and statistics of combinations."""

    def __init__(self, saved: Json, table: Columns, X: Any) -> None:
        found = {kind: listed for kind, listed in saved["features_info"].items() if listed}
        known = {int(one["value"]): _signed(one["hash"], 32) for one in found.get("cat_features_hash", [])}
        hashes = np.array([known[code] for code in sorted(known)], int)
        self.columns: list[Any] = []
        self.splits: list[tuple[int, float]] = []  # a column and a border, in CatBoost's order
        self._numbers = []
        self._hashes = []
        for one in found.get("float_features", []):
            cells = X[:, one["flat_feature_index"]]
            blank = np.inf if one["nan_value_treatment"] == "AsTrue" else -np.inf
            self._numbers.append(np.where(np.isnan(cells), blank, cells))
            self._add(self._numbers[-1], one["borders"] or [])
        for one in found.get("categorical_features", []):
            codes = table.values[:, one["flat_feature_index"]]
            self._hashes.append(looked_up(hashes, np.where(np.isnan(codes), 0, codes + 1).astype(int)))
            for value in one.get("values", []):
                self._add(self._hashes[-1] == _signed(value, 32), [0.5])
        for one in found.get("ctrs", []):
            self._add(self._statistic(one, saved["ctr_data"][one["identifier"]]), one["borders"])

    def _add(self, cells: Any, borders: list[float]) -> None:
        self.splits += [(len(self.columns), border) for border in borders]
        self.columns.append(cells.astype(np.float32))

    def _statistic(self, about: Json, counted: Json) -> Any:
        key: Any = 0
        for element in sorted(about["elements"], key=lambda one: one["combination_element"] != "cat_feature_value"):
            key = MULTIPLIER * (key + MULTIPLIER * self._element(element).astype(int))
        entries = np.array(counted["hash_map"], object).reshape(-1, counted["hash_stride"])
        counts = np.pad(entries[:, 1:].astype(np.float32), [(0, 1), (0, 0)])  # the last row is for an unseen key
        if about["ctr_type"] == "Borders":
            hits = counts[:, about["target_border_idx"] + 1 :].sum(axis=1)
            totals = counts.sum(axis=1)
        elif about["ctr_type"] == "Buckets":
            hits = counts[:, about["target_border_idx"]]
            totals = counts.sum(axis=1)
        elif about["ctr_type"] == "Counter":
            hits = counts[:, 0]
            totals = np.float32(counted["counter_denominator"]) * (counts[:, 0] > 0)
        else:
            raise UserError(f"CatBoost's statistic {about['ctr_type']} is not supported.")
        shares = (hits + about["prior_numerator"]) / (totals + about["prior_denomerator"])
        values = (shares + about["shift"]) * about["scale"]
        keys = np.array([_signed(int(one), 64) for one in entries[:, 0]])
        tables = {"keys_tensor": keys, "values_tensor": values[:-1], "default_tensor": values[-1:]}
        return key.op("LabelEncoder", like=(key.shape, np.float32), domain="ai.onnx.ml", **tables)

    def _element(self, element: Json) -> Any:
        if element["combination_element"] == "float_feature":
            return self._numbers[element["float_feature_index"]] > element["border"]
        hashes = self._hashes[element["cat_feature_index"]]
        return hashes == _signed(element["value"], 32) if "value" in element else hashes


def _as_json(model: catboost.CatBoost, table: Columns) -> Json:
    """It lists the hashes of only those categories that it is shown."""
    categories = np.flatnonzero(table.kinds == "category")
    codes = np.arange(-1, max([len(dtype.categories) for dtype in table.dtypes[categories]], default=0))
    rows = pd.DataFrame(dict.fromkeys(range(len(table.names)), codes))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), "json", pool=catboost.Pool(rows, None, categories))
        return json.loads(path.read_bytes())


def _as_heap(splits: list[tuple[int, float]], first_leaf: int) -> Tree:
    """A tree with one split for each level, whose leaves hold their own numbers."""
    inner = 2 ** len(splits) - 1
    levels = 2 ** np.arange(len(splits) + 1)
    left = np.append(2 * np.arange(inner) + 1, np.full(inner + 1, -1))
    features, borders = zip(*splits, (0, 0.0), strict=True)
    nodes = {"feature": np.repeat(features, levels), "threshold": np.repeat(borders, levels)}
    return nodes | {"left": left, "right": left + 1, "value": np.arange(len(left)) - inner + first_leaf}


def _signed(number: int, bits: int) -> int:
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
