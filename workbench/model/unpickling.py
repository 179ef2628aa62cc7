"""Opening pickles that hold scikit-learn's trees from before 1.10, which gave trees splits on categories.

Runs of formats 1 and 2 have those, and so may any run's own plugins.
"""

import io
import pickle
from functools import cache
from typing import Any

import numpy as np

TREE = ("sklearn.tree._tree", "Tree")
NO_CATEGORIES = dict.fromkeys(["categorical_features", "is_categorical_", "_preprocessor", "_categorical_encoder"])


def loads(data: bytes) -> Any:
    unpickler = _Unpickler(io.BytesIO(data))
    value = unpickler.load()
    if unpickler.has_older_trees:
        for _, one in unpickler.memo.copy().items():
            if not isinstance(one, type) and "categorical_features" in getattr(one, "_parameter_constraints", ()):
                vars(one).update(NO_CATEGORIES | vars(one))
    return value


class _Unpickler(pickle.Unpickler):
    has_older_trees = False

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if (module, name) != TREE or not hasattr(found, "_left_cat_bitset"):
            return found

        def tree(n_features: int, n_classes: np.ndarray, n_outputs: int, *categories: np.ndarray) -> object:
            if categories:
                return found(n_features, n_classes, n_outputs, *categories)
            self.has_older_trees = True
            return _older_tree()(n_features, n_classes, n_outputs, np.full(n_features, -1, np.intp))

        return tree


@cache
def _older_tree() -> type:
    from sklearn.tree._tree import NODE_DTYPE, Tree

    class OlderTree(Tree):
        def __setstate__(self, state: dict[str, Any]) -> None:
            nodes = np.zeros(len(state["nodes"]), NODE_DTYPE)
            for field in state["nodes"].dtype.names:
                nodes[field] = state["nodes"][field]
            nodes["split_kind"] = np.where(nodes["left_child"] < 0, -1, 0)  # a leaf, or a threshold
            super().__setstate__(state | {"nodes": nodes})

    return OlderTree
