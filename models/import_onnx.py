#!/usr/bin/env python3
"""Converts an ONNX model to a weft model folder. It needs only `onnx` and `numpy`."""

from __future__ import annotations

import argparse
import hashlib
import json
import math
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

Json = dict[str, Any]

DTYPES: dict[int, str] = {
    TensorProto.FLOAT: "f32",
    TensorProto.DOUBLE: "f64",
    TensorProto.FLOAT16: "f16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.INT8: "i8",
    TensorProto.UINT8: "u8",
    TensorProto.INT32: "i32",
    TensorProto.INT64: "i64",
    TensorProto.BOOL: "bool",
}

WINDOW = {"auto_pad", "dilations", "kernel_shape", "pads", "strides"}
REDUCTIONS = ["ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"]
WITHOUT_ATTRIBUTES = """
    Abs Add And Ceil Clip Cos Div DynamicQuantizeLinear Equal Erf Exp Floor GlobalAveragePool
    GlobalMaxPool Greater GreaterOrEqual HardSwish Identity IsNaN Less LessOrEqual Log MatMul
    MatMulInteger Max Min Mul Neg Not Or Pow PRelu Reciprocal Relu Sigmoid Sin Slice Softplus Sqrt
    Sub Tanh Where Xor
"""

# The operators that weft runs, with their attributes.
OPERATORS: dict[str, set[str]] = {
    **{name: set() for name in WITHOUT_ATTRIBUTES.split()},
    **{name: {"keepdims", "noop_with_empty_axes"} for name in REDUCTIONS},
    **{name: {"axis", "keepdims", "select_last_index"} for name in ("ArgMax", "ArgMin")},
    **{name: {"axis"} for name in ("Concat", "Gather", "LogSoftmax", "Softmax")},
    **{name: {"alpha"} for name in ("Elu", "LeakyRelu", "Swish")},
    "AveragePool": WINDOW | {"ceil_mode", "count_include_pad"},
    "BatchNormalization": {"epsilon", "momentum", "training_mode"},
    "Cast": {"round_mode", "saturate", "to"},
    "Conv": WINDOW | {"group"},
    "ConvTranspose": WINDOW | {"group", "output_padding", "output_shape"},
    "DequantizeLinear": {"axis", "block_size", "output_dtype"},
    "Gelu": {"approximate"},
    "Gemm": {"alpha", "beta", "transA", "transB"},
    "HardSigmoid": {"alpha", "beta"},
    "LayerNormalization": {"axis", "epsilon", "stash_type"},
    "MaxPool": WINDOW | {"ceil_mode", "storage_order"},
    "Pad": {"mode"},
    "QuantizeLinear": {"axis", "block_size", "output_dtype", "precision", "saturate"},
    "Split": {"axis", "num_outputs"},
    "Transpose": {"perm"},
}

# The inputs after the first that older opsets have as attributes, by those names.
LATER_INPUTS: dict[str, list[str]] = {
    **{name: ["axes"] for name in REDUCTIONS},
    "Clip": ["min", "max"],
    "Pad": ["pads", "value", "axes"],
    "Slice": ["starts", "ends", "axes", "steps"],
    "Split": ["split"],
}
# Those that are elements. The others decide a shape.
ELEMENT_INPUTS = {"min", "max", "value"}

FLOAT: list[int] = [TensorProto.FLOAT]
REALS: list[int] = [
    TensorProto.FLOAT,
    TensorProto.DOUBLE,
    TensorProto.FLOAT16,
    TensorProto.BFLOAT16,
]
BYTES: list[int] = [TensorProto.UINT8, TensorProto.INT8]

# The element types of each input and then of the first output, unless any of weft's will do.
ELEMENT_TYPES: dict[str, list[list[int]]] = {
    "AveragePool": [REALS] * 2,
    "BatchNormalization": [FLOAT] * 6,
    "Conv": [FLOAT] * 4,
    "ConvTranspose": [FLOAT] * 4,
    "DequantizeLinear": [[*BYTES, TensorProto.INT32], FLOAT, [*BYTES, TensorProto.INT32], FLOAT],
    "DynamicQuantizeLinear": [FLOAT, BYTES],
    "Gemm": [REALS] * 4,
    "GlobalAveragePool": [REALS] * 2,
    "GlobalMaxPool": [REALS] * 2,
    "MatMul": [REALS] * 3,
    "MatMulInteger": [*[BYTES] * 4, [TensorProto.INT32]],
    "MaxPool": [REALS + BYTES] * 2,
    "QuantizeLinear": [FLOAT, FLOAT, BYTES, BYTES],
}

# Attributes of old opsets that never change a result.
OBSOLETE_ATTRIBUTES = {"broadcast", "consumed_inputs"}
OBSOLETE_VALUES = [("is_test", 1), ("spatial", 1)]

ONNX_DOMAINS = ("", "ai.onnx")
MAX_RANK = 8
ALIGNMENT = 64


class ConversionError(ValueError):
    """The model cannot be converted. The message lists every reason."""


class UnsupportedError(Exception):
    """One reason, for one part of the model."""


@dataclass
class Model:
    """A weft model in memory: the manifest's own fields, and the weights."""

    manifest: Json
    weights: dict[str, np.ndarray] = field(default_factory=dict)


def dtype_name(element_type: int) -> str:
    if element_type not in DTYPES:
        raise UnsupportedError(
            f"weft has no element type {TensorProto.DataType.Name(element_type)}"
        )
    return DTYPES[element_type]


def convert_port(value: onnx.ValueInfoProto, *, is_input: bool) -> Json:
    """An output keeps only what is known of it; an input must declare its type and rank."""
    kind = value.type.WhichOneof("value")
    tensor = value.type.tensor_type
    if kind not in (None, "tensor_type"):
        raise UnsupportedError("it is not a tensor")
    if is_input and not (tensor.elem_type and tensor.HasField("shape")):
        raise UnsupportedError("it does not declare its element type and rank")

    port: Json = {"name": value.name}
    if tensor.elem_type:
        port["dtype"] = dtype_name(tensor.elem_type)
    if tensor.HasField("shape"):
        if len(tensor.shape.dim) > MAX_RANK:
            raise UnsupportedError(f"it has more than {MAX_RANK} axes")
        port["shape"] = [
            convert_dimension(dimension, f"{value.name}_{axis}")
            for axis, dimension in enumerate(tensor.shape.dim)
        ]
    return port


def convert_dimension(dimension: onnx.TensorShapeProto.Dimension, unique_name: str) -> int | str:
    """Exporters write an unknown size as nothing, -1, "?" or "None". Two such may differ."""
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return int(dimension.dim_value)
    name: str = dimension.dim_param
    return name if name.strip("-0123456789? ") and name != "None" else unique_name


def constant_value(node: onnx.NodeProto) -> np.ndarray:
    (attribute,) = node.attribute
    value = helper.get_attribute_value(attribute)
    if attribute.name == "value":
        return numpy_helper.to_array(value)
    if attribute.name in ("value_float", "value_floats"):
        return np.array(value, np.float32)
    if attribute.name in ("value_int", "value_ints"):
        return np.array(value, np.int64)
    raise UnsupportedError(f"{attribute.name} is not supported")


class Translator:
    """Walks one ONNX graph, and collects every problem instead of stopping at the first."""

    def __init__(self, source: onnx.ModelProto) -> None:
        self.graph = source.graph
        versions = [entry.version for entry in source.opset_import if entry.domain in ONNX_DOMAINS]
        self.opset: int = max(versions, default=1)
        self.weights = {t.name: numpy_helper.to_array(t) for t in self.graph.initializer}
        self.inferred = infer_types(source)
        values = [*self.inferred.input, *self.inferred.value_info, *self.inferred.output]
        self.types = {value.name: value.type.tensor_type for value in values}
        self.computed = {
            n for node in self.graph.node if node.op_type != "Constant" for n in node.output if n
        }
        self.problems: list[str] = []

    def translate(self) -> Model:
        inputs = [value for value in self.graph.input if value.name not in self.weights]
        manifest: Json = {
            "inputs": self.ports(inputs, is_input=True),
            "outputs": self.ports(list(self.inferred.output), is_input=False),
            "nodes": self.nodes(),
        }
        if self.graph.sparse_initializer:
            self.problems.append("sparse initializers are not supported")
        if self.problems:
            raise ConversionError("\n  ".join(["cannot convert the model:", *self.problems]))

        used = {name for node in manifest["nodes"] for name in node["inputs"]}
        model = Model(manifest, {n: value for n, value in self.weights.items() if n in used})
        for index, node in enumerate(manifest["nodes"]):
            move_non_finite_attributes(node, f"node{index}", model.weights)
        return model

    def ports(self, values: list[onnx.ValueInfoProto], *, is_input: bool) -> list[Json]:
        ports = []
        for value in values:
            try:
                if not is_input and value.name not in self.computed:
                    raise UnsupportedError("no node computes it")
                ports.append(convert_port(value, is_input=is_input))
            except UnsupportedError as problem:
                self.problems.append(
                    f'{"input" if is_input else "output"} "{value.name}": {problem}'
                )
        return ports

    def nodes(self) -> list[Json]:
        nodes = []
        defined = {"", *self.weights, *(value.name for value in self.graph.input)}
        for index, node in enumerate(self.graph.node):
            undefined = [name for name in node.input if name not in defined]
            defined.update(node.output)
            try:
                if undefined:
                    raise UnsupportedError(f'"{undefined[0]}" is not defined before it')
                if node.domain in ONNX_DOMAINS and node.op_type == "Constant":
                    self.weights[node.output[0]] = constant_value(node)
                else:
                    nodes.append(self.node(node))
            except UnsupportedError as problem:
                name = f'"{node.name}"' if node.name else index
                self.problems.append(f"node {name} ({node.op_type}): {problem}")
        return nodes

    def node(self, node: onnx.NodeProto) -> Json:
        if node.domain not in ONNX_DOMAINS or node.op_type not in OPERATORS:
            domain = f" of domain {node.domain}" if node.domain else ""
            raise UnsupportedError(f"weft does not have this operator{domain}")
        self.check_element_types(node)
        inputs, attributes = self.operands(node)
        is_sliding = node.op_type.startswith("Conv") or node.op_type.endswith("Pool")
        if is_sliding and self.rank(node.input[0]) not in (None, 3, 4, 5):
            raise UnsupportedError("its input must have one to three spatial axes")
        if node.op_type == "BatchNormalization" and (
            attributes.get("training_mode") or any(node.output[1:])
        ):
            raise UnsupportedError("it was exported for training")
        if node.op_type == "PRelu" and self.opset < 7:
            raise UnsupportedError("before opset 7, its slope has another meaning")
        if attributes.get("stash_type", 1) != 1:
            raise UnsupportedError("stash_type must be 1")
        if node.op_type.endswith("Softmax") and self.opset < 13:
            # Until opset 13, Softmax joined its axis and all later ones into one.
            axis, rank = attributes.get("axis", 1), self.rank(node.input[0])
            if axis != -1 and rank != axis + 1:
                raise UnsupportedError("before opset 13, only the last axis is supported")
            attributes["axis"] = -1

        entry: Json = {"name": node.name} if node.name else {}
        return entry | {
            "op": node.op_type,
            "inputs": inputs,
            "outputs": list(node.output),
            "attributes": attributes,
        }

    def check_element_types(self, node: onnx.NodeProto) -> None:
        types = ELEMENT_TYPES.get(node.op_type, [list(DTYPES)] * (len(node.input) + 1))
        operands: list[tuple[str, list[int]]] = list(zip(node.input, types, strict=False))
        operands += [(name, types[-1]) for name in node.output[:1]]
        for name, allowed in operands:
            if self.element_type(name) not in (TensorProto.UNDEFINED, *allowed):
                dtype_name(self.element_type(name))
                found = TensorProto.DataType.Name(self.element_type(name))
                wanted = " or ".join(map(TensorProto.DataType.Name, allowed))
                raise UnsupportedError(f'"{name}" is {found}, but the operator takes {wanted} only')

    def operands(self, node: onnx.NodeProto) -> tuple[list[str], Json]:
        """A node's inputs and attributes, as opset 23 has them."""
        values = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        values = {name: v for name, v in values.items() if name not in OBSOLETE_ATTRIBUTES}
        values = {name: v for name, v in values.items() if (name, v) not in OBSOLETE_VALUES}
        inputs = list(node.input)
        for place, name in enumerate(LATER_INPUTS.get(node.op_type, []), 1):
            if name in values:
                element_type = self.element_type(inputs[0]) or TensorProto.FLOAT
                dtype = helper.tensor_dtype_to_np_dtype(
                    element_type if name in ELEMENT_INPUTS else TensorProto.INT64
                )
                inputs += [""] * (place + 1 - len(inputs))
                inputs[place] = f"weft.{node.output[0]}.{name}"
                self.weights[inputs[place]] = np.array(values.pop(name), dtype)
            elif name not in ELEMENT_INPUTS and self.computed.intersection(
                inputs[place : place + 1]
            ):
                raise UnsupportedError(f"its {name} must be a constant or an input of the model")
        if unknown := sorted(values.keys() - OPERATORS[node.op_type]):
            raise UnsupportedError(f"unsupported attributes: {', '.join(unknown)}")
        return inputs, {
            name: v.decode() if isinstance(v, bytes) else v for name, v in values.items()
        }

    def element_type(self, name: str) -> int:
        if name in self.weights:
            return int(helper.np_dtype_to_tensor_dtype(self.weights[name].dtype))
        return int(self.types[name].elem_type) if name in self.types else TensorProto.UNDEFINED

    def rank(self, name: str) -> int | None:
        if name in self.weights:
            return self.weights[name].ndim
        known = name in self.types and self.types[name].HasField("shape")
        return len(self.types[name].shape.dim) if known else None


def infer_types(source: onnx.ModelProto) -> onnx.GraphProto:
    """Runs ONNX's own inference, on a copy without the weights: it fails past 2 GB."""
    graph = source.graph
    weights = [
        helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer
    ]
    inputs = {value.name: value for value in [*graph.input, *weights]}
    # The shapes that exporters declare for outputs are often stale.
    outputs = [helper.make_empty_tensor_value_info(value.name) for value in graph.output]
    light = helper.make_model(
        helper.make_graph(graph.node, "types", list(inputs.values()), outputs),
        opset_imports=source.opset_import,
    )
    for value in light.graph.input:
        for dimension in value.type.tensor_type.shape.dim:
            if dimension.dim_value < 0:
                dimension.Clear()
    inferred = onnx.shape_inference.infer_shapes(light).graph
    if any(is_same_transpose(node) for node in graph.node):
        for value in inferred.output:
            value.type.tensor_type.ClearField("shape")
    return inferred


def is_same_transpose(node: onnx.NodeProto) -> bool:
    """ONNX's inference can give these another size than its specification does."""
    return node.op_type == "ConvTranspose" and any(a.s.startswith(b"SAME") for a in node.attribute)


def move_non_finite_attributes(node: Json, prefix: str, weights: dict[str, np.ndarray]) -> None:
    """JSON has no infinity or NaN, so those go in the payload."""
    for name, value in node["attributes"].items():
        if isinstance(value, float) and not math.isfinite(value):
            tensor = f"weft.{prefix}.{name}"
            weights[tensor] = np.array(value, np.float32)
            node["attributes"][name] = {"tensor": tensor}


def format_manifest(manifest: Json) -> str:
    """JSON with one line for each entry of a list."""
    fields = []
    for key, value in manifest.items():
        text = json.dumps(value, ensure_ascii=False)
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            lines = ",\n".join(f"    {json.dumps(item, ensure_ascii=False)}" for item in value)
            text = f"[\n{lines}\n  ]"
        fields.append(f'  "{key}": {text}')
    return "{\n" + ",\n".join(fields) + "\n}\n"


def write_model(model: Model, folder: Path) -> None:
    """Both files are written in full before either replaces an old one."""
    payload = bytearray()
    tensors = []
    for name, value in model.weights.items():
        payload += bytes(-len(payload) % ALIGNMENT)
        tensors.append(
            {
                "name": name,
                "dtype": dtype_name(helper.np_dtype_to_tensor_dtype(value.dtype)),
                "shape": list(value.shape),
                "offset": len(payload),
                "bytes": value.nbytes,
            }
        )
        payload += value.astype(value.dtype.newbyteorder("<")).tobytes()
    header = {
        "format": "weft-model",
        "version": 1,
        "payload": {
            "file": "weights.bin",
            "byte_order": "little",
            "bytes": len(payload),
            "sha256": hashlib.sha256(payload).hexdigest(),
        },
        "tensors": tensors,
    }
    files: dict[str, bytes | bytearray] = {
        "weights.bin": payload,
        "manifest.json": format_manifest(header | model.manifest).encode(),
    }

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        for name, data in files.items():
            Path(staging, name).write_bytes(data)
        for name in files:
            Path(staging, name).replace(folder / name)


def convert(onnx_path: Path, out_dir: Path) -> None:
    """Writes the model folder, or raises ConversionError and writes nothing."""
    try:
        source = onnx.load(onnx_path, format="protobuf")
        if not source.graph.output:
            raise DecodeError("it has no graph with outputs")
        model = Translator(source).translate()
    except (
        DecodeError,
        onnx.checker.ValidationError,
        onnx.shape_inference.InferenceError,
    ) as error:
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
