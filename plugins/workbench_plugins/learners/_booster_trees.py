"""LightGBM's and XGBoost's saved trees, applied to an export's tensor so that each row reaches the very same leaves."""

import json
import re
from typing import Any

import numpy as np

from workbench import UserError
from workbench_plugins.learners._estimator import Json
from workbench_plugins.learners._lookup import Tree

# These are bits of LightGBM's decision type.
IS_CATEGORICAL = 1
BLANKS_LEFT = 2

# These are values of its next two bits.
NO_BLANKS = 0
ZERO_IS_BLANK = 1


def without_ranges(text: str) -> str:
    """LightGBM notes each column's least and greatest value, which spell out an extreme row. It never uses them."""
    return re.sub(r"\[[-+.e0-9]+:[-+.e0-9]+\]", "[0:1]", text)


def lightgbm_header(text: str) -> dict[str, str]:
    return _fields(text[: text.index("\n\n")])


def lightgbm_scores(text: str, X: Any) -> Any:
    """LightGBM reads single precision, and then works in double."""
    header = lightgbm_header(text)
    blocks = text[: text.index("end of trees")].split("\nTree=")[1:]
    width = int(header["num_tree_per_iteration"])
    trees = [_lightgbm_tree(_fields(block)) | {"output": number % width} for number, block in enumerate(blocks)]
    sums = X.astype(float).trees(trees, width)
    return sums * width / len(trees) if "average_output" in header else sums


def xgboost_scores(booster: Any, X: Any) -> Any:
    """XGBoost adds its leaves one by one in single precision. A stack's trees would notice any other rounding."""
    saved = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    if saved["name"] == "gblinear":
        raise UserError("XGBoost's linear booster has no trees.")
    grown = saved.get("gbtree", saved)["model"]["trees"]
    starts = _xgboost_starts(booster)
    trees = [{"left": [-1], "value": [start]} for start in starts]
    trees += map(_xgboost_tree, grown, saved.get("weight_drop", [1] * len(grown)))
    leaves = X.trees([tree | {"output": number} for number, tree in enumerate(trees)], len(trees))
    return np.cumsum(leaves.reshape(-1, len(trees) // len(starts), len(starts)), axis=1)[:, -1]


def _fields(lines: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in lines.splitlines())


def _lightgbm_tree(fields: dict[str, str]) -> Tree:
    def read(name: str, kind: type = int) -> np.ndarray:
        return np.array(fields.get(name, "").split(), kind)

    values = read("leaf_value", float)
    thresholds = read("threshold", float)
    kinds = read("decision_type")
    if fields.get("is_linear") == "1" or (kinds >> 2 == ZERO_IS_BLANK).any():
        raise UserError("LightGBM's `linear_tree` and `zero_as_missing` are not supported.")
    bounds = read("cat_boundaries")
    bits = read("cat_threshold", np.uint32)
    is_categorical = kinds & IS_CATEGORICAL > 0
    sets = {node: int(thresholds[node]) for node in np.flatnonzero(is_categorical)}
    # A column that had no blanks in training takes one for a zero.
    blanks_left = np.where(kinds >> 2 == NO_BLANKS, thresholds >= 0, kinds & BLANKS_LEFT > 0) & ~is_categorical
    splits = {"feature": read("split_feature"), "threshold": thresholds, "blanks_left": blanks_left}
    for side in ("left", "right"):
        children = read(f"{side}_child")
        splits[side] = np.where(children < 0, len(kinds) + ~children, children)
    return {name: np.append(one, np.full(len(values), -(name == "left"))) for name, one in splits.items()} | {
        "value": np.append(np.zeros(len(kinds)), values),
        "categories": {
            node: np.flatnonzero(np.unpackbits(bits[bounds[at] : bounds[at + 1]].view(np.uint8), bitorder="little"))
            for node, at in sets.items()
        },
    }


def _xgboost_tree(saved: Json, weight: float) -> Tree:
    """It goes left below a threshold, and right for a split's categories."""
    conditions = np.array(saved["split_conditions"], np.float32)
    is_categorical = np.array(saved["split_type"], bool)
    sets = zip(saved["categories_nodes"], saved["categories_segments"], saved["categories_sizes"], strict=True)
    return {
        "left": np.where(is_categorical, saved["right_children"], saved["left_children"]),
        "right": np.where(is_categorical, saved["left_children"], saved["right_children"]),
        "feature": saved["split_indices"],
        "threshold": np.nextafter(np.nan_to_num(conditions), np.float32(-np.inf)),
        "blanks_left": np.array(saved["default_left"], bool) != is_categorical,
        "value": conditions * np.float32(weight),
        "categories": {node: saved["categories"][start : start + size] for node, start, size in sets},
    }


def _xgboost_starts(booster: Any) -> np.ndarray:
    """The scores before any tree, to the last bit: those of a first round whose leaves are all zero."""
    saved = json.loads(booster[:1].save_raw("json"))
    trees = saved["learner"]["gradient_booster"]
    for tree in trees.get("gbtree", trees)["model"]["trees"]:
        tree["split_conditions"] = [0.0] * len(tree["split_conditions"])
    empty = type(booster)({"nthread": 1}, model_file=bytearray(json.dumps(saved).encode()))
    return empty.inplace_predict(np.zeros((1, booster.num_features()), np.float32), predict_type="margin").ravel()
