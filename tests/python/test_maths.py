"""Element-wise maths and reductions against ONNX Runtime, and every integer type against NumPy."""

import numpy as np
import onnxruntime
import pytest
from graphs import Graph
from onnx import helper

only_best = pytest.mark.parametrize("run_onnx", ["best"], indirect=True)
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def check_against_peer(run_onnx, g, outputs, opset=23):
    case = g.case(*outputs)
    case.model.opset_import[0].version = opset
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
    wanted = session.run(None, case.inputs)
    made_by = {node.output[0]: node for node in g.nodes}
    for name, got, want in zip(outputs, run_onnx(case.model, case.inputs), wanted, strict=True):
        np.testing.assert_allclose(got, want, 2e-5, 2e-6, err_msg=str(made_by[name]), strict=True)


@only_best
def test_functions_agree_with_onnx_runtime(run_onnx):
    g = Graph()
    plain = "Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Round Sign Mish Softsign Selu Size"
    outputs = []
    for shape in [(3, 37), (), (0, 37)]:
        x, other = g.input(np.asarray(g.normal(*shape, scale=2))), g.input(g.normal(37))
        infinities = g.op("Div", x, g.op("Round", x))
        outputs += [g.op(op, x) for op in plain.split()]
        outputs += [
            g.op("Selu", x, alpha=0.7, gamma=3.0),
            g.op("Celu", x, alpha=0.3),
            g.op("Celu", x, alpha=-2.0),
            g.op("Shrink", x, bias=0.25, lambd=1.5),
            g.op("ThresholdedRelu", x, alpha=-0.5),
            g.op("Mod", x, other, fmod=1),
            g.op("Sum", x),
            g.op("Sum", x, other, x),
            g.op("Mean", x, other, x, x, other),
            g.op("Mul", x, g.op("Tanh", g.op("Softplus", x))),
        ]
        for negative, positive in np.ndindex(2, 2):
            outputs += [
                g.op("IsInf", infinities, detect_negative=negative, detect_positive=positive)
            ]
    check_against_peer(run_onnx, g, outputs)


@only_best
@pytest.mark.parametrize("opset", [11, 23])
def test_reductions_agree_with_onnx_runtime(run_onnx, opset):
    g = Graph()
    outputs = []
    for _ in range(12):
        shape = g.rng.choice([1, 2, 5, 19], g.rng.integers(1, 4))
        x = g.input(np.exp(g.normal(*shape, scale=0.2)))
        signed = g.input(g.normal(*shape))
        axes = g.rng.permutation(len(shape))[: g.rng.integers(1, len(shape) + 1)]
        axis = int(axes[0]) - len(shape) * int(g.rng.integers(2))
        keepdims, exclusive, reverse = map(int, g.rng.integers(0, 2, 3))
        for kind in ["L1", "SumSquare", "Prod", "LogSum", "LogSumExp"]:
            operand = x if kind in ("Prod", "LogSum") else signed
            if opset < 18:
                outputs += [g.op(f"Reduce{kind}", operand, axes=axes.tolist(), keepdims=keepdims)]
            else:
                outputs += [g.op(f"Reduce{kind}", operand, axes, keepdims=keepdims)]
        outputs += [
            g.op("CumSum", x, np.array(axis), exclusive=exclusive, reverse=reverse),
            g.op("Hardmax", g.op("Round", signed), axis=axis),
            g.op("LpNormalization", g.op("Relu", signed), axis=axis, p=1 + reverse),
        ]
    image = g.input(g.normal(2, 3, 5, 7))
    outputs += [g.op("MeanVarianceNormalization", image, **given) for given in ({}, {"axes": [3]})]
    check_against_peer(run_onnx, g, outputs, opset)


@only_best
def test_a_large_mean_does_not_swamp_the_variance(run_onnx):
    g = Graph()
    x = g.input(np.float32([10_001, 9_999, 10_001, 9_999]))
    case = g.case(g.op("MeanVarianceNormalization", x, axes=[0]))
    np.testing.assert_array_equal(run_onnx(case.model, case.inputs)[0], [1, -1, 1, -1])


def integer_cases(g, dtype):
    """Pairs of a value in the graph and what it should be."""
    info = np.iinfo(dtype)
    a, b = g.rng.integers(info.min, info.max, (2, 3, 11), dtype, endpoint=True)
    a[0, :3], b[0, :3] = (info.min, info.max, 0), (info.max, 3, info.max)
    b[b == 0] = 1
    places = g.rng.integers(0, info.bits, 11).astype(dtype)
    x, y, last = g.input(a), g.input(b), np.array([1])
    binary = {
        "Add": np.add,
        "Sub": np.subtract,
        "Mul": np.multiply,
        "Div": lambda a, b: (a - np.fmod(a, b)) // b,
        "Mod": np.mod,
        "Min": np.minimum,
        "Max": np.maximum,
        "Less": np.less,
        "GreaterOrEqual": np.greater_equal,
        "Equal": np.equal,
        "BitwiseAnd": np.bitwise_and,
        "BitwiseOr": np.bitwise_or,
        "BitwiseXor": np.bitwise_xor,
    }
    yield from ((g.op(op, x, y), function(a, b)) for op, function in binary.items())
    yield g.op("Mod", x, y, fmod=1), np.fmod(a, b)
    yield g.op("Pow", x, places), a**places
    yield g.op("BitShift", x, places, direction="LEFT"), a << places
    yield g.op("BitShift", x, places, direction="RIGHT"), a >> places
    yield g.op("BitwiseNot", x), ~a
    yield g.op("Sign", x), np.sign(a)
    yield g.op("Abs", x), np.abs(a)
    yield g.op("Where", a < b, x, y), np.minimum(a, b)
    low, high = np.array(info.max // 3, dtype), np.array(info.max - 5, dtype)
    yield g.op("Clip", x, low, high), a.clip(low, high)
    yield g.op("Pad", x, np.array([0, 1, 0, 0]), high), np.insert(a, 0, high, axis=1)
    yield g.op("Transpose", x), a.T
    yield g.op("CumSum", x, np.array(1)), a.cumsum(1, dtype)
    yield g.op("ArgMax", x, axis=1, keepdims=0), a.argmax(1)
    yield g.op("ReduceMin", x, last, keepdims=0), a.min(1)
    yield g.op("ReduceSum", x, last, keepdims=0), a.sum(1, dtype)
    yield g.op("ReduceProd", x, last, keepdims=0), a.prod(1, dtype)
    yield g.op("ReduceL1", x, last, keepdims=0), np.abs(a).sum(1, dtype)
    yield g.op("ReduceSumSquare", x, last, keepdims=0), (a * a).sum(1, dtype)
    yield g.op("ReduceMean", high), high
    for other in map(np.dtype, [*INTEGERS, np.float32, np.float64, bool]):
        yield g.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(other)), a.astype(other)
    reals = g.input(np.float32([-np.inf, 1.9, 2.0 ** (info.bits - 2), np.nan, 1e30]))
    saturated = np.array([info.min, 1, 2 ** (info.bits - 2), 0, info.max], dtype)
    yield g.op("Cast", reals, to=helper.np_dtype_to_tensor_dtype(a.dtype)), saturated


@only_best
def test_integers_are_right_over_their_whole_range(run_onnx):
    g = Graph()
    wanted = dict(pair for dtype in INTEGERS for pair in integer_cases(g, dtype))
    case = g.case(*wanted)
    made_by = {node.output[0]: node for node in g.nodes}
    for (name, want), got in zip(wanted.items(), run_onnx(case.model, case.inputs), strict=True):
        np.testing.assert_array_equal(got, want, str(made_by[name]), strict=True)
