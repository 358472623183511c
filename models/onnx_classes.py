"""Rewrites a classifier's graph so that it has tensors of numbers only."""

import onnx
from onnx import TensorProto, helper
from onnx_operators import UnsupportedError

STRINGS = "classlabels_strings"
INTEGERS = "classlabels_int64s"


def take_out_labels(graph: onnx.GraphProto) -> list[str]:
    """Gives a text for each class, if the graph has one list of classes.

    ZipMap, which pairs scores with their classes, passes the scores on instead. A class that was a
    string becomes its place in the list.
    """
    lists: set[tuple[str, ...]] = set()
    places: set[str] = set()  # The values that were strings.
    for node in graph.node:
        attributes = {attribute.name: attribute for attribute in node.attribute}
        if node.op_type == "TreeEnsembleClassifier" and STRINGS in attributes:
            texts = attributes[STRINGS]
            lists.add(tuple(text.decode() for text in texts.strings))
            texts.CopyFrom(helper.make_attribute(INTEGERS, range(len(texts.strings))))
            places.add(node.output[0])
        elif node.op_type == "TreeEnsembleClassifier" and INTEGERS in attributes:
            lists.add(tuple(map(str, attributes[INTEGERS].ints)))
        elif node.op_type == "ZipMap":
            make_identity(node)
        elif places.intersection(node.input):
            is_cast = node.op_type == "Cast" and attributes["to"].i == TensorProto.STRING
            if node.op_type != "Identity" and not is_cast:
                raise UnsupportedError(f"{node.op_type} reads a class that is a string")
            make_identity(node)
            places.add(node.output[0])
    if places and len(lists) > 1:
        raise UnsupportedError("there are strings among several lists of classes")
    return list(lists.pop()) if len(lists) == 1 else []


def make_identity(node: onnx.NodeProto) -> None:
    node.CopyFrom(helper.make_node("Identity", node.input, node.output, node.name))
