"""ONNX's own node tests: every one that has only weft's operators and element types."""

import os
import re
import warnings

import numpy as np
import pytest
from conftest import ROOT
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_operators import DTYPES
from onnx_table import OPERATORS

# The names of those that must fail, with the error that they must raise, and why.
REASONS = {
    r"test_attention_4d_causal_fp16_expanded": (
        AssertionError,
        "it expects f16 to be rounded at each step of an attention that weft fuses",
    ),
    r"test_bernoulli.*": (AssertionError, "it expects the draws of NumPy's generator"),
    r"test_training_dropout.*|test_batchnorm_.*_training_mode": (
        AssertionError,
        "weft does not train",
    ),
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        AssertionError,
        "it divides by taps past the padding too, which ONNX Runtime does not",
    ),
}


def element_type(kind):
    inner = getattr(kind, kind.WhichOneof("value") or "tensor_type")
    return inner.elem_type if isinstance(inner.elem_type, int) else element_type(inner.elem_type)


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def is_in_scope(model):
    graph = model.graph
    types = {element_type(port.type) for port in [*graph.input, *graph.output]}
    types |= {a.i for node in all_nodes(graph) for a in node.attribute if a.name == "to"}
    operators = {node.op_type for node in all_nodes(graph)}
    return operators <= OPERATORS and types <= {TensorProto.UNDEFINED, *DTYPES}


with warnings.catch_warnings(action="ignore"):
    ALL_CASES = {case.name: case for case in collect_testcases()}
CASES = {name: case for name, case in ALL_CASES.items() if is_in_scope(case.model)}
FAILURES = {
    name: why for name in CASES for like, why in REASONS.items() if re.fullmatch(like, name)
}


def with_floats_for_bf16(model):
    """No .npy file holds bf16, so the model casts."""
    model = type(model).FromString(model.SerializeToString())
    graph = model.graph
    for is_input, ports in ((True, graph.input), (False, graph.output)):
        for port in ports:
            if port.type.tensor_type.elem_type == TensorProto.BFLOAT16:
                inner, port.name = port.name, f"{port.name}_f32"
                port.type.tensor_type.elem_type = TensorProto.FLOAT
                names = ([port.name], [inner]) if is_input else ([inner], [port.name])
                to = TensorProto.BFLOAT16 if is_input else TensorProto.FLOAT
                cast = helper.make_node("Cast", *names, to=to)
                graph.node.insert(0 if is_input else len(graph.node), cast)
    return model


def as_array(value):
    if value is None or isinstance(value, list):
        return value and list(map(as_array, value))
    array = numpy_helper.to_array(value) if isinstance(value, TensorProto) else value
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def test_every_operator_has_node_tests_and_97_in_100_pass():
    tested = {node.op_type for case in CASES.values() for node in all_nodes(case.model.graph)}
    # ONNX ships none for these. test_onnx.py, test_trees.py and test_control.py have them.
    others = {"BiasGelu", "CDist", "TreeEnsembleClassifier", "TreeEnsembleRegressor", "ZipMap"}
    others |= {"ConcatFromSequence", "SequenceErase"}
    # Nor for these, which test_ml.py and test_transformer.py have.
    others |= {"FeatureVectorizer", "Imputer", "LinearClassifier", "LinearRegressor", "Normalizer"}
    others |= {"OneHotEncoder", "SVMClassifier", "SVMRegressor", "Scaler"}
    others |= {"EmbedLayerNormalization", "FastGelu", "FusedGemm", "FusedMatMul", "QuickGelu"}
    others |= {"MultiHeadAttention", "SimplifiedLayerNormalization", "SkipLayerNormalization"}
    others |= {"GroupQueryAttention", "SkipSimplifiedLayerNormalization"}
    others |= {"Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"}
    others |= {"LabelEncoder", "MaxRoiPool"}
    # Nor for ONNX Runtime's quantised operators, which test_quantization.py has.
    others |= {name for name in OPERATORS if name.startswith("QLinear")}
    others -= {"QLinearConv", "QLinearMatMul"}
    others |= {"DynamicQuantizeMatMul", "GatherBlockQuantized", "MatMulIntegerToFloat"}
    others |= {"MatMulNBits", "QGemm"}
    assert tested == OPERATORS - others
    assert set(FAILURES.values()) == set(REASONS.values())
    assert len(FAILURES) <= 0.03 * len(CASES)


def test_95_in_100_with_plain_numbers_pass_whatever_their_operator():
    plain = set(DTYPES) - {TensorProto.BFLOAT16}
    trains = r"test_(sce|nllloss|training|adam|adagrad|momentum|nesterov|.*training_mode).*"
    counted = {
        name
        for name, case in ALL_CASES.items()
        if not re.fullmatch(trains, name)
        and all(
            port.type.tensor_type.elem_type in plain
            for port in [*case.model.graph.input, *case.model.graph.output]
        )
    }
    passing = counted & set(CASES) - set(FAILURES)  # test_node holds each of these to it.
    assert len(passing) >= 0.95 * len(counted)
    docs = " ".join((ROOT / "docs" / "guide" / "models.md").read_text().split())
    assert f"{len(passing):,} of the {len(counted):,} " in docs


# test_package_backend.py runs them on the usual kernels. On OpenCL each takes a build, so they run
# there only in the long GPU tests.
BACKENDS = [pytest.param("reference", marks=pytest.mark.slow)]
BACKENDS += ["gpu"] if "WEFT_TEST_GPU_PROGRAMS" in os.environ else []


@pytest.mark.parametrize("run_onnx", BACKENDS, indirect=True)
@pytest.mark.parametrize("name", CASES)
def test_node(request, run_onnx, name):
    if name in FAILURES:
        error, reason = FAILURES[name]
        request.applymarker(pytest.mark.xfail(reason=reason, raises=error, strict=True))
    if (
        name.startswith("test_dft_inverse")
        and request.node.callspec.params["run_onnx"] == "reference"
    ):
        reason = "it expects an FP32 FFT's rounding error of 2e-7, where the exact result is 0"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
    case = CASES[name]
    model = with_floats_for_bf16(case.model)
    for inputs, outputs in case.data_sets:
        named = {v.name: as_array(x) for v, x in zip(model.graph.input, inputs, strict=True)}
        wanted = zip(case.model.graph.output, outputs, strict=True)
        for got, (port, want) in zip(run_onnx(model, named), wanted, strict=True):
            # As in ONNX's own runner.
            rtol = 2**-6 if port.type.tensor_type.elem_type == TensorProto.BFLOAT16 else case.rtol
            assert isinstance(got, list) == isinstance(want, list)
            assert (got is None) == (want is None)
            pairs = zip(got, want, strict=True) if isinstance(want, list) else [(got, want)]
            for one, right in pairs if want is not None else []:
                np.testing.assert_allclose(one, as_array(right), rtol, case.atol, strict=True)
