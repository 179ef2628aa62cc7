"""Decision trees as ONNX's TreeEnsemble."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from workbench.portable.builder import ML, Builder

# These are ONNX's numbers for the two kinds of split.
AT_MOST = 0
AMONG = 6

Tree = Mapping[str, Any]  # see `Tensor.trees`


def add_trees(builder: Builder, X: str, dtype: DTypeLike, trees: Sequence[Tree], outputs: int) -> str:
    """ONNX numbers the splits of all trees in one sequence, and their leaves in another."""
    trees = [tree if tree["left"][0] >= 0 else _with_a_split(tree) for tree in trees]
    sizes = [len(tree["left"]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])

    def of_all(key: str) -> np.ndarray:
        return np.concatenate([np.broadcast_to(tree.get(key, 0), len(tree["left"])) for tree in trees])

    is_leaf = of_all("left") < 0
    number = np.where(is_leaf, is_leaf.cumsum(), (~is_leaf).cumsum()) - 1
    left, right = ((of_all(side) + roots.repeat(sizes))[~is_leaf] for side in ("left", "right"))
    sets = {
        root + node: codes
        for root, tree in zip(roots, trees, strict=True)
        for node, codes in sorted(tree.get("categories", {}).items())
    }
    modes = np.full(len(is_leaf), AT_MOST, np.uint8)
    modes[list(sets)] = AMONG
    members = [value for codes in sets.values() for value in (*(codes if len(codes) else [-1]), np.nan)]
    return builder.add(
        "TreeEnsemble",
        [X],
        ML,
        n_targets=outputs,
        tree_roots=number[roots].tolist(),
        nodes_modes=modes[~is_leaf],
        nodes_featureids=of_all("feature")[~is_leaf].tolist(),
        nodes_splits=of_all("threshold")[~is_leaf].astype(dtype),
        nodes_missing_value_tracks_true=of_all("blanks_left")[~is_leaf].astype(int).tolist(),
        nodes_truenodeids=number[left].tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=number[right].tolist(),
        nodes_falseleafs=is_leaf[right].astype(int).tolist(),
        leaf_targetids=of_all("output")[is_leaf].tolist(),
        leaf_weights=of_all("value")[is_leaf].astype(dtype),
        membership_values=np.array(members, dtype) if sets else None,
    )


def _with_a_split(leaf: Tree) -> Tree:
    """Return the tree with at least one split, since ONNX has no tree without one."""
    return {"left": [1, -1, -1], "right": [2, -1, -1], "value": leaf["value"][0], "output": leaf.get("output", 0)}
