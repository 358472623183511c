#!/usr/bin/env python3
"""Copies an ONNX model into a weft model folder. It needs only `onnx` and `numpy`.

The graph stays as ONNX has it, and weft gives it its meaning when it loads the folder.
"""

from __future__ import annotations

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from model_folder import Json, Model, narrowest, write_model
from onnx import AttributeProto, helper
from onnx_operators import DTYPES, UnsupportedError, dtype_name
from onnx_table import DOMAINS, NEWEST_OPSETS, OPERATORS
from onnx_tensors import MAX_RANK, TensorReader

# A longer list goes in the payload.
LONGEST_ATTRIBUTE = 64

Tensor = onnx.TensorProto | onnx.SparseTensorProto


class ConversionError(ValueError):
    """The model cannot be converted. The message lists every reason."""


class Problems:
    """One line for each reason and each operator, or other kind of thing, that has it."""

    def __init__(self) -> None:
        self.general: set[str] = set()
        self.counted: dict[tuple[str, str, str], list[str]] = defaultdict(list)

    def add(self, noun: str, which: str, reason: object, operator: str = "") -> None:
        self.counted[operator, noun, str(reason)].append(which)

    def lines(self) -> list[str]:
        lines = sorted(self.general)
        for (operator, noun, reason), names in self.counted.items():
            count = f"1 {noun}," if len(names) == 1 else f"{len(names)} {noun}s, the first is"
            subject = f"{operator} ({count} {names[0]})" if operator else f"{count} {names[0]}"
            lines.append(f"{subject}: {reason}")
        return lines


def domain_of(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def operator_of(domain: str, name: str, overload: str) -> tuple[str, str]:
    return domain_of(domain), f"{name}:{overload}" if overload else name


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    """Of two for one domain, the newer counts."""
    in_order = sorted(imports, key=lambda entry: entry.version)
    return {domain_of(entry.domain): entry.version for entry in in_order}


def nested_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from nested_nodes(attribute.g.node)


def initializers_of(graph: onnx.GraphProto) -> dict[str, Tensor]:
    dense: dict[str, Tensor] = {tensor.name: tensor for tensor in graph.initializer}
    return dense | {tensor.values.name: tensor for tensor in graph.sparse_initializer}


def names_in(graph: onnx.GraphProto) -> tuple[set[str], set[str]]:
    """The names that it and its subgraphs define, and those that they read."""
    nodes = list(nested_nodes(graph.node))
    defined = {name for node in nodes for name in node.output}
    read = {name for node in nodes for name in node.input}
    inner = [a.g for node in nodes for a in node.attribute if a.type == AttributeProto.GRAPH]
    for each in [graph, *inner]:
        defined |= {value.name for value in each.input} | initializers_of(each).keys()
        read |= {value.name for value in each.output}
    return defined, read


def convert_port(value: onnx.ValueInfoProto) -> Json:
    port: Json = {"name": value.name}
    held = value.type
    if held.HasField("optional_type"):
        port["optional"], held = True, held.optional_type.elem_type
    if held.HasField("sequence_type"):
        port["sequence"], held = True, held.sequence_type.elem_type
    if held.WhichOneof("value") not in (None, "tensor_type"):
        raise UnsupportedError("it is not a tensor, or a sequence of tensors")
    tensor = held.tensor_type
    port["dtype"] = dtype_name(tensor.elem_type)
    if tensor.HasField("shape"):
        if len(tensor.shape.dim) > MAX_RANK:
            raise UnsupportedError(f"it has more than {MAX_RANK} axes")
        port["shape"] = [
            convert_dimension(dimension, f"{value.name}_{axis}")
            for axis, dimension in enumerate(tensor.shape.dim)
        ]
    return port


def convert_hint(value: onnx.ValueInfoProto) -> Json:
    """For a port whose type weft works out by itself."""
    try:
        return convert_port(value)
    except UnsupportedError:
        # A ZipMap's scores stay a tensor, and only this says if they are meant to be f64.
        scores = value.type.sequence_type.elem_type.map_type.value_type.tensor_type
        is_double = scores.elem_type == onnx.TensorProto.DOUBLE
        return {"name": value.name} | ({"dtype": "f64"} if is_double else {})


def convert_dimension(dimension: onnx.TensorShapeProto.Dimension, unique_name: str) -> int | str:
    """Exporters write an unknown size as nothing, -1, "?" or "None". Two such may differ."""
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return int(dimension.dim_value)
    name: str = dimension.dim_param
    return name if name.strip("-0123456789? ") and name != "None" else unique_name


def fits_json(values: np.ndarray) -> bool:
    """It has no infinity or NaN, and a whole number loses the sign of its zero."""
    is_negative_zero = (values == 0) & np.signbit(values)
    return values.size <= LONGEST_ATTRIBUTE and bool(
        (np.isfinite(values) & ~is_negative_zero).all()
    )


def text_lists_of(graph: onnx.GraphProto) -> dict[str, list[str]]:
    """The initialisers that are vectors of strings, which may be a classifier's classes."""
    return {
        tensor.name: [text.decode() for text in tensor.string_data]
        for tensor in graph.initializer
        if tensor.data_type == onnx.TensorProto.STRING and len(tensor.dims) == 1
    }


def labels_of(graph: onnx.GraphProto) -> list[str]:
    """For programs that read manifest.json themselves: the graph's one list of classes, if any."""
    lists = {
        (*(text.decode() for text in attribute.strings), *map(str, attribute.ints))
        for node in graph.node
        for attribute in node.attribute
        if attribute.name.startswith("classlabels_")
    } - {()}
    lists |= set(map(tuple, text_lists_of(graph).values()))
    return list(lists.pop()) if len(lists) == 1 else []


class Copier:
    """Copies one model, and collects every problem instead of stopping at the first."""

    def __init__(self, source: onnx.ModelProto, folder: Path) -> None:
        self.source = source
        self.tensors = TensorReader(folder)
        self.functions = {operator_of(f.domain, f.name, f.overload): f for f in source.functions}
        self.opsets = {"": 1} | opsets_of(source.opset_import)
        self.weights: dict[str, np.ndarray] = {}
        defined, self.read = names_in(source.graph)
        self.taken = defined | self.read
        self.uncalled = dict(self.functions)
        self.called: list[onnx.FunctionProto] = []
        self.problems = Problems()

    def copy(self) -> Model:
        graph = self.source.graph
        initializers = initializers_of(graph)
        inputs = {value.name for value in graph.input}
        text_lists = {name: t for name, t in text_lists_of(graph).items() if name in self.read}
        for name, tensor in initializers.items():
            # One that nothing reads is kept only if an input may override it.
            is_held = isinstance(tensor, onnx.TensorProto) and tensor.data_type in DTYPES
            if (name in self.read and name not in text_lists) or (name in inputs and is_held):
                self.weights[name] = self.read_weight(name, tensor)
        constants = [
            helper.make_node("Constant", [], [name], value_strings=texts)
            for name, texts in sorted(text_lists.items())
        ]
        manifest: Json = {
            "version": 2,
            "opsets": self.opsets,
            "inputs": [self.input(v) for v in graph.input if v.name not in initializers],
            "overridable": [convert_hint(v) for v in graph.input if v.name in self.weights],
            "outputs": [convert_hint(value) for value in graph.output],
            "nodes": self.nodes([*graph.node, *constants], self.opsets),
            # This list grows as the functions' own calls are met.
            "functions": [self.function(function) for function in self.called],
            "labels": labels_of(graph),
        }
        if lines := self.problems.lines():
            raise ConversionError("\n  ".join(["cannot convert the model:", *lines]))
        return Model(manifest, self.weights)

    def input(self, value: onnx.ValueInfoProto) -> Json:
        try:
            return convert_port(value)
        except UnsupportedError as problem:
            self.problems.add("input", f'"{value.name}"', problem)
            return {}

    def read_weight(self, name: str, tensor: Tensor) -> np.ndarray:
        try:
            return self.tensors.read(tensor)
        except UnsupportedError as problem:
            self.problems.add("weight", f'"{name}"', problem)
            return np.zeros(0)

    def in_payload(self, array: np.ndarray) -> Json:
        name = f"weft.{len(self.weights)}"
        while name in self.taken or name in self.weights:
            name += "_"
        self.weights[name] = array
        return {"tensor": name}

    def function(self, function: onnx.FunctionProto) -> Json:
        domain, op = operator_of(function.domain, function.name, function.overload)
        opsets = opsets_of(function.opset_import)
        defaults = {}
        for attribute in function.attribute_proto:
            try:
                defaults[attribute.name] = self.attribute(attribute)
            except UnsupportedError as problem:
                self.problems.add("function", f'"{op}"', problem)
        return {
            "op": op,
            "domain": domain,
            "inputs": list(function.input),
            "outputs": list(function.output),
            "defaults": defaults,
            "nodes": self.nodes(function.node, self.opsets | opsets),
            "opsets": opsets,
        }

    def nodes(self, nodes: Iterable[onnx.NodeProto], opsets: dict[str, int]) -> list[Json]:
        return [self.node(node, index, opsets) for index, node in enumerate(nodes)]

    def node(self, node: onnx.NodeProto, index: int, opsets: dict[str, int]) -> Json:
        domain, op = operator_of(node.domain, node.op_type, node.overload)
        entry: Json = {"name": node.name} if node.name else {}
        entry |= {"op": op, "domain": domain} if domain else {"op": op}
        entry |= {"inputs": list(node.input), "outputs": list(node.output), "attributes": {}}
        reasons = []
        for attribute in node.attribute:
            try:
                self.add_attribute(attribute, entry, opsets)
            except UnsupportedError as problem:
                reasons.append(str(problem))

        if (domain, op) in self.functions:
            if function := self.uncalled.pop((domain, op), None):
                self.called.append(function)
        else:
            self.check_opset(domain, opsets.get(domain, 1))
            if op not in OPERATORS or domain not in DOMAINS.get(op, {""}):
                reasons = ["weft does not have this operator"]
        for reason in reasons[:1]:
            which = f'"{node.name}"' if node.name else f"number {index}"
            self.problems.add("node", which, reason, f"{op} of {domain}" if domain else op)
        return entry

    def check_opset(self, domain: str, version: int) -> None:
        if version > (newest := NEWEST_OPSETS.get(domain, version)):
            which = f"opset {version} of {domain or 'ai.onnx'}"
            self.problems.general.add(f"{which} is newer than weft knows: its newest is {newest}")

    def add_attribute(self, attribute: AttributeProto, node: Json, opsets: dict[str, int]) -> None:
        if attribute.ref_attr_name:
            node.setdefault("references", {})[attribute.name] = attribute.ref_attr_name
        elif attribute.type == AttributeProto.GRAPH:
            node.setdefault("graphs", []).append(self.subgraph(attribute, opsets))
        else:
            node["attributes"][attribute.name] = self.attribute(attribute)

    def subgraph(self, attribute: AttributeProto, opsets: dict[str, int]) -> Json:
        graph = attribute.g
        initializers = initializers_of(graph)
        _, read = names_in(graph)
        constants = [
            {
                "op": "Constant",
                "inputs": [],
                "outputs": [name],
                "attributes": {"value": self.in_payload(self.read_weight(name, tensor))},
            }
            for name, tensor in initializers.items()
            if name in read
        ]
        return {
            "attribute": attribute.name,
            "inputs": [convert_hint(v) for v in graph.input if v.name not in initializers],
            "outputs": [convert_hint(value) for value in graph.output],
            "nodes": constants + self.nodes(graph.node, opsets),
        }

    def attribute(self, attribute: AttributeProto) -> Any:
        value = helper.get_attribute_value(attribute)
        match attribute.type:
            case AttributeProto.TENSOR | AttributeProto.SPARSE_TENSOR:
                return self.in_payload(self.tensors.read(value))
            case AttributeProto.STRING:
                return value.decode()
            case AttributeProto.STRINGS:
                return self.texts([text.decode() for text in value])
            case AttributeProto.TYPE_PROTO:
                return "sequence" if value.HasField("sequence_type") else "tensor"
            case AttributeProto.INT | AttributeProto.INTS:
                numbers = np.array(value, np.int64)
            case AttributeProto.FLOAT | AttributeProto.FLOATS:
                numbers = np.array(value, np.float64)
            case _:
                raise UnsupportedError(f"attribute {attribute.name} is of a kind that weft lacks")
        return value if fits_json(numbers) else self.in_payload(narrowest(numbers))

    def texts(self, texts: list[str]) -> Json | list[str]:
        """A long list that repeats itself is stored as places among its distinct texts."""
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        if len(texts) <= max(LONGEST_ATTRIBUTE, 2 * len(places)):
            return texts
        numbers = narrowest(np.array([places[text] for text in texts]))
        return self.in_payload(numbers) | {"texts": list(places)}


def convert(onnx_path: Path, out_dir: Path) -> None:
    """Writes the model folder, or raises ConversionError and writes nothing."""
    try:
        source = onnx.load(onnx_path, format="protobuf", load_external_data=False)
        if not source.graph.output:
            raise DecodeError("it has no graph with outputs")
        model = Copier(source, Path(onnx_path).parent).copy()
    except ConversionError:
        raise
    except (DecodeError, ValueError) as error:
        raise ConversionError(f"{onnx_path} is not a valid ONNX model: {error}") from error
    write_model(model, out_dir)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument("folder", type=Path, metavar="DIR")
    arguments = parser.parse_args()
    try:
        convert(arguments.model, arguments.folder)
    except (ValueError, OSError) as error:
        print(f"import_onnx: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
