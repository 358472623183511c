"""Many unrelated nodes in one model, so that one run compares them all with ONNX Runtime."""

import re

import numpy as np
import onnxruntime
import pytest
from graphs import Graph
from onnx import TensorProto, helper


class Batch(Graph):
    """Every result of every node is an output."""

    def __init__(self, domain):
        super().__init__()
        self.domain = domain

    def optional(self, value):
        return "" if value is None else self.input(value)

    def node(self, kind, *operands, outputs=1, domain=None, **attributes):
        """`outputs` is their number, or says of each whether it is wanted."""
        names = [o if isinstance(o, str) else self.constant(o) for o in operands]
        wanted = [True] * outputs if isinstance(outputs, int) else outputs
        results = [f"{kind}{len(self.nodes)}_{i}" if w else "" for i, w in enumerate(wanted)]
        domain = self.domain if domain is None else domain
        self.nodes.append(helper.make_node(kind, names, results, domain=domain, **attributes))

    def model(self):
        model = self.case(*(name for node in self.nodes for name in node.output if name)).model
        for port in model.graph.output:
            if port.name.startswith("MultiHeadAttention"):  # No type is inferred for its scores.
                port.type.tensor_type.elem_type = TensorProto.FLOAT
        for opset in model.opset_import:
            if opset.domain == "ai.onnx.ml":
                opset.version = 4
        return model

    def check(self, run_onnx, atol=0.0, rtol=0.0):
        model = self.model()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        wanted = onnxruntime.InferenceSession(model.SerializeToString(), options).run(
            None, self.inputs
        )
        results = run_onnx(model, self.inputs)
        for port, got, want in zip(model.graph.output, results, wanted, strict=True):
            np.testing.assert_allclose(got, want, rtol, atol, err_msg=port.name, strict=True)

    def check_refusal(self, run_onnx, message):
        """`run_onnx` asserts that the command succeeds, and shows what it printed."""
        with pytest.raises(AssertionError, match=re.escape(message)):
            run_onnx(self.model(), self.inputs)
