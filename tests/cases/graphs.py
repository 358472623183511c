"""Builds the small ONNX models that the workloads and the edge cases are made of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSETS = {"": 23, "ai.onnx.ml": 3, "com.microsoft": 1}
DOMAINS = {
    "TreeEnsembleRegressor": "ai.onnx.ml",
    "BiasGelu": "com.microsoft",
    "CDist": "com.microsoft",
}


@dataclass
class Case:
    """A model, its inputs and, where they are known in advance, its outputs."""

    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]
    expected: list[np.ndarray] = field(default_factory=list)
    rtol: float = 1e-5
    atol: float = 0.0


class Graph:
    """Collects nodes and weights; every method returns the name of the value it adds."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(7)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: dict[str, np.ndarray] = {}

    def normal(self, *shape: int, scale: float = 1.0, dtype: Any = np.float32) -> np.ndarray:
        return (self.rng.standard_normal(shape) * scale).astype(dtype)

    def input(self, value: np.ndarray) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs[name] = value
        return name

    def constant(self, value: np.ndarray) -> str:
        name = f"w{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def op(self, kind: str, *operands: str | np.ndarray, **attributes: Any) -> str:
        """Adds a node. An array among the operands becomes a weight."""
        names = [o if isinstance(o, str) else self.constant(o) for o in operands]
        out = f"y{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(kind, names, [out], domain=DOMAINS.get(kind), **attributes)
        )
        return out

    def case(self, *outputs: str, **rest: Any) -> Case:
        inputs = [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
            for n, v in self.inputs.items()
        ]
        results = [helper.make_empty_tensor_value_info(n) for n in outputs]
        graph = helper.make_graph(self.nodes, "case", inputs, results, self.constants)
        used = {""} | {node.domain for node in self.nodes}
        opsets = [helper.make_opsetid(d, v) for d, v in OPSETS.items() if d in used]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=11)
        return Case(onnx.shape_inference.infer_shapes(model), self.inputs, **rest)
