"""ONNX's own test runner, on weft.backend. test_onnx_nodes.py says which cases are in scope."""

import unittest

import numpy as np
import onnx
import onnx.backend.test
import pytest
from test_onnx_nodes import CASES, FAILURES

import weft.backend


def test_onnxs_runner_passes_every_node_test_in_scope():
    node_test = onnx.backend.test.BackendTest(weft.backend).test_cases["OnnxBackendNodeModelTest"]
    result = unittest.TestResult()
    unittest.TestSuite(node_test(f"{name}_cpu") for name in CASES).run(result)
    failed = {test.id().rpartition(".")[2]: why for test, why in result.failures + result.errors}
    assert (result.testsRun, result.skipped) == (len(CASES), [])
    # The runner takes the length of each tensor in a sequence, and this case expects a scalar.
    assert "len() of unsized object" in failed.pop("test_loop16_seq_none_cpu")
    assert {name: why for name, why in failed.items() if name[:-4] not in FAILURES} == {}
    assert len(failed) == len(FAILURES)


def test_a_node_runs_alone():
    node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    outputs = weft.backend.run_node(node, [np.float32([1, 5]), np.float32(2)])
    assert outputs[0].tolist() == outputs["y"].tolist() == [1, 2]
    with pytest.raises(weft.Error, match="not on CUDA"):
        weft.backend.run_node(node, [np.float32([1, 5]), np.float32(2)], "CUDA")
