"""A whole ONNX model, such as skl2onnx makes, as a part of ours."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from workbench.api.errors import UserError
from workbench.portable.builder import ML, OPSETS, Builder, type_of
from workbench.portable.trees import add_trees

FORMER_TREES = {"TreeEnsembleRegressor": "target", "TreeEnsembleClassifier": "class"}  # their attributes' prefixes
DOUBLE = np.dtype(float)


def embed(builder: Builder, model: onnx.ModelProto, inputs: Sequence[str]) -> str:
    """Add its nodes, and return the name of its last output. The inputs are cast to the types that it declares."""
    if unknown := {node.domain for node in model.graph.node} - OPSETS.keys():
        raise UserError(f"Its graph needs operators from {unknown.pop()}, which are not standard ONNX.")
    if any(one.domain == "" and one.version < OPSETS[""] for one in model.opset_import):
        model = onnx.version_converter.convert_version(model, OPSETS[""])
    graph = onnx.compose.add_prefix_graph(model.graph, f"{builder.new_name()}/")
    for given, own in zip(inputs, graph.input, strict=True):
        kind = own.type.tensor_type.elem_type
        cast = {} if kind == onnx.TensorProto.STRING else {"to": kind}
        builder.append(helper.make_node("Cast" if cast else "Identity", [given], [own.name], **cast))
    for constant in graph.initializer:
        builder.append(helper.make_node("Constant", [], [constant.name], value=constant))
    for node in graph.node:
        if node.domain == ML and node.op_type in FORMER_TREES:
            _upgrade(builder, node)
        elif node.op_type == "ZipMap":  # it would turn probabilities into dictionaries
            builder.append(helper.make_node("Identity", node.input, node.output))
        else:
            builder.append(node)
    return graph.output[-1].name


def _upgrade(builder: Builder, node: onnx.NodeProto) -> None:
    """A file has one version of the operators, and ours has replaced these two."""
    found = {one.name.removesuffix("_as_tensor"): helper.get_attribute_value(one) for one in node.attribute}
    found = {
        key: numpy_helper.to_array(one) if isinstance(one, onnx.TensorProto) else one for key, one in found.items()
    }
    prefix = FORMER_TREES[node.op_type]
    link = found.get("post_transform", b"NONE")
    if {*found["nodes_modes"]} - {b"BRANCH_LEQ", b"LEAF"} or link not in (b"NONE", b"LOGISTIC", b"SOFTMAX"):
        raise UserError("Its trees have a kind of split or of link that is not supported.")

    def add(operator: str, *inputs: object, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else builder.constant(np.asarray(one)) for one in inputs]
        return builder.add(operator, names, **attributes)

    trees = _trees_of(found, prefix)
    labels = found.get("classlabels_int64s", [])
    is_one_of_two = len(labels) == 2 and len({*found["class_ids"]}) == 1
    width = 1 if is_one_of_two else len(labels) or found["n_targets"]
    trees = [tree | {"output": tree["output"] % width} for tree in trees]
    scores = add_trees(builder, add("Cast", node.input[0], to=type_of(DOUBLE)), DOUBLE, trees, width)
    if found.get("aggregate_function") == b"AVERAGE":
        scores = add("Div", scores, float(len({*found["nodes_treeids"]})))
    scores = add("Add", scores, np.array(found.get("base_values", [0]), float)[-width:])
    if link != b"NONE":
        scores = add({b"LOGISTIC": "Sigmoid", b"SOFTMAX": "Softmax"}[link], scores)
    if is_one_of_two:
        scores = add("Concat", add("Sub", 1.0, scores), scores, axis=1)
    if labels:
        likeliest = add("Gather", labels, add("ArgMax", scores, axis=1, keepdims=0))
        builder.append(helper.make_node("Identity", [likeliest], [node.output[0]]))
    builder.append(helper.make_node("Cast", [scores], [node.output[-1]], to=onnx.TensorProto.FLOAT))


def _trees_of(found: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """A tree whose leaves add to several outputs becomes one for each."""
    nodes = {key.removeprefix("nodes_"): np.array(one) for key, one in found.items() if key.startswith("nodes_")}
    nodes.setdefault("missing_value_tracks_true", np.zeros(len(nodes["modes"])))
    order = np.lexsort([nodes["nodeids"], nodes["treeids"]])
    names, starts = np.unique(nodes["treeids"][order], return_index=True)
    places = dict(zip(names.tolist(), np.split(order, starts[1:]), strict=True))
    weights: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
    listed = (found[f"{prefix}_{key}"] for key in ("treeids", "ids", "nodeids", "weights"))
    for tree, output, leaf, weight in zip(*listed, strict=True):
        weights[tree, output][leaf] = weight
    trees = []
    for (tree, output), leaves in weights.items():
        own = {key: values[places[tree]] for key, values in nodes.items()}
        left, right = (np.searchsorted(own["nodeids"], own[f"{side}nodeids"]) for side in ("true", "false"))
        trees.append(
            {
                "left": np.where(own["modes"] == b"LEAF", -1, left),
                "right": right,
                "feature": own["featureids"],
                "threshold": own["values"],
                "blanks_left": own["missing_value_tracks_true"],
                "value": [leaves.get(node, 0.0) for node in own["nodeids"].tolist()],
                "output": output,
            }
        )
    return trees
