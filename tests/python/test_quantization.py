"""Quantised models: against ONNX Runtime, against the graph as it is written, and against gguf."""

import itertools
import json

import gguf
import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from batches import Batch
from conftest import weft
from graphs import Graph
from import_onnx import convert
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

MICROSOFT = "com.microsoft"
GGUF_TYPES = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K"]

best = pytest.mark.parametrize("run_onnx", ["best"], indirect=True)
each_cpu = pytest.mark.parametrize(
    "run_onnx", ["reference", "sse2", "avx2", "avx512"], indirect=True
)


def f32(value):
    return np.array(value, np.float32)


def integers(g, dtype, *shape):
    info = ml_dtypes.iinfo(dtype)
    return g.rng.integers(info.min, info.max + 1, shape).astype(dtype)


def scales(g, *shape):
    return g.rng.uniform(0.01, 0.03, shape).astype(np.float32)


def by_onnx_runtime(model, inputs):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


def as_written(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


def arguments_for(folder, model, inputs):
    onnx.save(model, folder / "model.onnx")
    arguments = [folder / "model.onnx"]
    for name, value in inputs.items():
        np.save(folder / f"{name}.npy", value)
        arguments += ["-i", f"{name}={folder / name}.npy"]
    return arguments


def steps_of(folder, model, inputs, *options):
    arguments = arguments_for(folder, model, inputs)
    printed = weft("profile", *arguments, "--json", "--seconds", 0, *options).stdout
    return json.loads(printed)["steps"]


def operators_of(steps):
    return " ".join(step["op"] for step in steps)


def distance(got, want):
    return np.linalg.norm(got.astype(float) - want) / np.linalg.norm(want)


def small_network():
    """Each operator that has an integer form."""
    g = Graph()

    def conv(x, outputs, inputs, side, **attributes):
        w = g.normal(outputs, inputs, side, side, scale=(inputs * side * side) ** -0.5)
        return g.op("Conv", x, w, g.normal(outputs, scale=0.2), pads=[side // 2] * 4, **attributes)

    x = g.op("Relu", conv(g.input(g.normal(2, 3, 24, 24)), 16, 3, 3, strides=[2, 2]))
    x = g.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    inner = g.op("Clip", conv(x, 16, 1, 3, group=16), f32(0), f32(6))
    x = g.op("Relu", g.op("Add", x, conv(inner, 16, 16, 1)))
    x = g.op("Concat", x, conv(x, 8, 16, 1), axis=1)
    # An even count would make exact ties common, which runtimes are free to round apart.
    x = g.op("AveragePool", x, kernel_shape=[3, 3], strides=[3, 3])
    x = g.op("Flatten", g.op("GlobalAveragePool", x))
    return g.case(g.op("Gemm", x, g.normal(10, 24, scale=0.2), g.normal(10), transB=1))


class Calibration:
    def __init__(self, inputs):
        self.left = [inputs]

    def get_next(self):
        return self.left.pop() if self.left else None


# Seven bits keep ONNX Runtime's products from saturating on a processor without VNNI.
FORMS = {
    "qdq": {"quant_format": QuantFormat.QDQ, "activation_type": QuantType.QUInt8},
    "qdq-signed": {"quant_format": QuantFormat.QDQ, "per_channel": True},
    "qdq-4-bit": {
        "quant_format": QuantFormat.QDQ,
        "per_channel": True,
        "weight_type": QuantType.QInt4,
    },
    "qoperator": {
        "quant_format": QuantFormat.QOperator,
        "activation_type": QuantType.QUInt8,
        "per_channel": True,
    },
    "dynamic": None,
}


@pytest.fixture(scope="module", params=FORMS)
def network(request, tmp_path_factory):
    """Its form, the FP32 case, and the quantised model."""
    case = small_network()
    folder = tmp_path_factory.mktemp("network")
    files = folder / "fp32.onnx", folder / "quantised.onnx"
    onnx.save(case.model, files[0])
    if options := FORMS[request.param]:
        seven_bits = "weight_type" not in options
        quantization.quantize_static(
            *files, Calibration(case.inputs), reduce_range=seven_bits, **options
        )
    else:
        quantization.quantize_dynamic(*files, weight_type=QuantType.QUInt8, reduce_range=True)
    return request.param, case, onnx.load(files[1])


@each_cpu
def test_a_quantised_network_is_as_close_to_fp32_as_in_onnx_runtime(network, run_onnx):
    _, case, model = network
    (exact,) = by_onnx_runtime(case.model, case.inputs)
    (theirs,) = by_onnx_runtime(model, case.inputs)
    (ours,) = run_onnx(model, case.inputs)
    assert distance(ours, theirs) < 0.005
    assert distance(ours, exact) <= 1.1 * distance(theirs, exact)


def test_a_quantised_network_stays_in_integers(network, tmp_path):
    form, case, model = network
    steps = steps_of(tmp_path, model, case.inputs)
    operators = [step["op"] for step in steps]
    assert not [step["kernel"] for step in steps if step["backend"] == "reference"]
    assert not [step["fallback"] for step in steps if step["fallback"]]
    assert (operators.count("quantized_conv"), operators.count("quantized_matmul")) == (4, 1)
    if form == "dynamic":
        assert not {"cast", "add", "relu", "clamp", "evaluate"} & set(operators)
    else:
        assert (operators[0], operators[-1]) == ("quantize", "dequantize")
        assert not [step["op"] for step in steps[:-1] if step["result"].startswith("f32")]


def round_trip(g, x, scale, zero):
    return g.op("DequantizeLinear", g.op("QuantizeLinear", x, f32(scale), zero), f32(scale), zero)


def dequantized_input(g, *shape, scale=0.05):
    return g.op(
        "DequantizeLinear",
        g.input(integers(g, np.uint8, *shape)),
        f32(scale),
        np.array(120, np.uint8),
    )


def filters(g, *shape, axis=0):
    return g.op(
        "DequantizeLinear", integers(g, np.int8, *shape), scales(g, shape[axis]) / 9, axis=axis
    )


def quantized(g, x, scale=0.11, dtype=np.uint8):
    return g.op("QuantizeLinear", x, f32(scale), np.array(100, dtype))


def bias_of_another_scale(g):
    bias = g.op("DequantizeLinear", g.rng.integers(-99, 99, 8, np.int32), f32(0.03))
    return quantized(
        g, g.op("Conv", dequantized_input(g, 1, 8, 5, 5), filters(g, 8, 8, 3, 3), bias)
    )


def shape_is_read(g):
    y = g.op("Conv", dequantized_input(g, 1, 8, 5, 5), filters(g, 8, 8, 1, 1))
    return g.op("Reshape", quantized(g, y), g.op("Shape", y))


def shared_filters(g):
    x, w = dequantized_input(g, 1, 8, 5, 5), filters(g, 8, 1, 3, 3)
    one_channel = dequantized_input(g, 1, 1, 5, 5)
    return g.op("Add", g.op("Conv", x, w, group=8), g.op("Conv", one_channel, w))


PATTERNS = {
    "float bias and a clamp": (
        lambda g: quantized(
            g,
            g.op(
                "Clip",
                g.op("Conv", dequantized_input(g, 1, 8, 5, 5), filters(g, 8, 8, 3, 3), g.normal(8)),
                f32(-1),
                f32(6),
            ),
        ),
        "quantized_conv",
    ),
    "a bias of another scale": (bias_of_another_scale, "quantized_conv"),
    "a result that stays real": (
        lambda g: g.op(
            "Sigmoid", g.op("Conv", dequantized_input(g, 1, 8, 5, 5), filters(g, 8, 8, 3, 3))
        ),
        "quantized_conv",
    ),
    "only the real result's shape is read": (shape_is_read, "quantized_conv copy"),
    "filters that two layers share": (shared_filters, "quantized_conv quantized_conv"),
    "weights that are quantised in the graph, and transposed": (
        lambda g: g.op(
            "MatMul",
            dequantized_input(g, 3, 40),
            g.op("Transpose", round_trip(g, g.normal(9, 40), 0.02, np.array(0, np.int8))),
        ),
        "quantized_matmul",
    ),
    "two activations, one of them transposed": (
        lambda g: quantized(
            g,
            g.op(
                "MatMul",
                dequantized_input(g, 2, 5, 16),
                g.op("Transpose", dequantized_input(g, 2, 7, 16), perm=[0, 2, 1]),
            ),
            0.9,
        ),
        "quantized_matmul",
    ),
    "a sum that broadcasts, to signed bytes": (
        lambda g: quantized(
            g,
            g.op(
                "Relu",
                g.op("Add", dequantized_input(g, 4, 70), dequantized_input(g, 70, scale=0.02)),
            ),
            dtype=np.int8,
        ),
        "quantized_add",
    ),
    "a concat of two scales": (
        lambda g: quantized(
            g,
            g.op(
                "Concat",
                round_trip(g, g.input(g.normal(2, 9)), 0.11, np.array(100, np.uint8)),
                dequantized_input(g, 3, 9),
                axis=0,
            ),
        ),
        "quantize quantized_add concat",
    ),
    "a maximum under a negative scale": (
        lambda g: quantized(
            g, g.op("MaxPool", dequantized_input(g, 1, 8, 4, 4), kernel_shape=[2, 2]), -0.1
        ),
        "dequantize max_pool quantize",
    ),
}


@best
@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_in_integers_gives_what_is_written(name, run_onnx, tmp_path):
    build, operators = PATTERNS[name]
    g = Graph()
    case = g.case(build(g))
    (got,), (want,) = run_onnx(case.model, case.inputs), as_written(case.model, case.inputs)
    if want.dtype == np.float32:
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-4, strict=True)
    else:  # A result that is nearly a tie may round either way.
        assert got.dtype == want.dtype
        assert len(np.unique(want)) > 9
        assert np.abs(got.astype(int) - want).max() <= 1
        assert np.mean(got != want) < 0.05
    assert operators_of(steps_of(tmp_path, case.model, case.inputs)) == operators


def test_the_profile_says_what_fell_back_to_fp32_and_why(tmp_path):
    g = Graph()
    image = dequantized_input(g, 1, 8, 5, 5)
    wide = g.op("DequantizeLinear", g.input(integers(g, np.int16, 1, 8, 5, 5)), f32(0.01))
    outputs = {
        "Sigmoid": quantized(g, g.op("Sigmoid", image)),
        "Add": g.op("Add", image, g.input(g.normal(5))),
        "Conv": g.op("Conv", wide, filters(g, 8, 8, 1, 1)),
        "MatMul": g.op("MatMul", g.input(g.normal(2, 8)), filters(g, 8, 4, axis=1)),
    }
    case = g.case(*outputs.values())
    reasons = {
        step["nodes"][-1]["op"]: step["fallback"]
        for step in steps_of(tmp_path, case.model, case.inputs)
        if step["fallback"]
    }
    assert reasons == {
        "Sigmoid": "weft has no integer form of it",
        "Add": "not all of its inputs and its result are bytes with one constant scale",
        "Conv": "its first input is not dequantised from bytes by one constant scale",
        "MatMul": "only its weights are quantised",
    }
    table = weft(
        "profile", *arguments_for(tmp_path, case.model, case.inputs), "--seconds", 0
    ).stdout
    assert "Sigmoid  [FP32: weft has no integer form of it]" in table
    assert "4 steps fell back to FP32" in table


@best
def test_onnx_runtimes_operators_on_bytes(run_onnx):
    g = Batch(MICROSOFT)
    for dtype in (np.uint8, np.int8):

        def tensor(*shape, dtype=dtype):
            return g.input(integers(g, dtype, *shape)), scales(g), integers(g, dtype)

        def result(scale=0.05, dtype=dtype):
            return f32(scale), np.array(3, dtype)

        g.node("QLinearAdd", *tensor(2, 70), *tensor(70), *result())
        g.node("QLinearMul", *tensor(2, 70), *tensor(2, 1), *result())
        g.node("QLinearSigmoid", *tensor(70), *result(0.01))
        g.node("QLinearLeakyRelu", *tensor(70), *result(), alpha=0.3)
        for opset in (11, 13):
            g.node(
                "QLinearSoftmax",
                *tensor(2, 3, 4),
                f32(1 / 256),
                np.array(np.iinfo(dtype).min, dtype),
                axis=1,
                opset=opset,
            )
        g.node("QLinearConcat", *result(), *tensor(2, 3), *tensor(2, 5), *tensor(2, 1), axis=1)
        g.node("QLinearWhere", g.input(g.normal(9) > 0), *tensor(9), *tensor(9), *result())
        g.node("QLinearGlobalAveragePool", *tensor(2, 9, 3, 5), *result(0.01))
        window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
        g.node("QLinearAveragePool", *tensor(1, 9, 5, 5), *result(), count_include_pad=1, **window)
        w = integers(g, np.int8, 6, 20) // 2, scales(g, 6), np.zeros(6, np.int8)
        g.node(
            "QGemm",
            *tensor(3, 20),
            *w,
            integers(g, np.int16, 6).astype(np.int32),
            *result(0.5),
            transB=1,
            alpha=0.5,
        )
    model = g.model()
    for port, got, want in zip(
        model.graph.output, run_onnx(model, g.inputs), by_onnx_runtime(model, g.inputs), strict=True
    ):
        assert got.dtype == want.dtype
        assert np.abs(got.astype(int) - want).max() <= 1, port.name


@best
def test_onnx_runtimes_products_with_real_results(run_onnx):
    g = Batch(MICROSOFT)
    a, zero = g.input(integers(g, np.uint8, 3, 20)), np.array(9, np.uint8)
    w, w_scales, w_zeros = integers(g, np.int8, 20, 6) // 2, scales(g, 6), np.zeros(6, np.int8)
    g.node("QGemm", a, f32(0.1), zero, w, w_scales, w_zeros)
    g.node("MatMulIntegerToFloat", a, w, f32(0.1), w_scales, zero, w_zeros, g.normal(6))
    g.node("DynamicQuantizeMatMul", g.input(g.normal(2, 3, 20)), w, w_scales, w_zeros, g.normal(6))
    g.check(run_onnx, atol=1e-4, rtol=1e-5)


def nbits_weights(g, rows, depth, bits, block_size, zero_points=None):
    blocks = -(-depth // block_size)
    zeros = {
        None: "",
        "packed": integers(g, np.uint8, rows, -(-blocks * bits // 8)),
        "real": g.rng.uniform(0, 2**bits, (rows, blocks)).astype(np.float32),
    }[zero_points]
    codes = integers(g, np.uint8, rows, blocks, block_size * bits // 8)
    return codes, scales(g, rows, blocks) * np.float32(16 / 2**bits), zeros


@each_cpu
def test_matmul_nbits(run_onnx):
    g = Batch(MICROSOFT)
    for bits, block_size, rows in itertools.product((2, 4, 8), (16, 32, 128), (1, 7)):
        for zero_points in (None, "packed", *["real"] * (bits == 4)):
            weights = nbits_weights(g, 21, 150, bits, block_size, zero_points)
            sizes = {"K": 150, "N": 21, "bits": bits, "block_size": block_size}
            g.node(
                "MatMulNBits", g.input(g.normal(1, rows, 150)), *weights, "", g.normal(21), **sizes
            )
    g.check(run_onnx, atol=2e-5)


@best
def test_the_accuracy_level_chooses_the_activations_unless_the_user_does(run_onnx, tmp_path):
    g = Batch(MICROSOFT)
    x, weights = g.input(g.normal(5, 256)), nbits_weights(g, 24, 256, 4, 32, "packed")
    for level in range(5):
        g.node("MatMulNBits", x, *weights, K=256, N=24, block_size=32, accuracy_level=level)
    model = g.model()
    ours, theirs = run_onnx(model, g.inputs), by_onnx_runtime(model, g.inputs)
    assert max(distance(result, theirs[0]) for result in ours[:4]) < 1e-6
    assert 1e-3 < distance(ours[4], theirs[0]) < 0.01

    def kinds(*options):
        return [
            step["kernel"].split(".")[1] for step in steps_of(tmp_path, model, g.inputs, *options)
        ]

    assert kinds() == ["f32"] * 4 + ["i8"]
    assert kinds("--activations", "int8") == ["i8"] * 5
    assert kinds("--activations", "fp32") == ["f32"] * 5


@best
def test_matmul_nbits_in_halves(run_onnx):
    g = Batch(MICROSOFT)
    codes, factors, zeros = nbits_weights(g, 9, 64, 4, 32, "packed")
    x = g.input(g.normal(3, 64, dtype=np.float16))
    g.node("MatMulNBits", x, codes, factors.astype(np.float16), zeros, K=64, N=9, block_size=32)
    g.check(run_onnx, atol=4e-3)


@best
def test_gather_block_quantized(run_onnx):
    g = Batch(MICROSOFT)
    indices = g.input(np.array([[4, -1, 0], [6, -7, 7]], np.int64))  # The last is out of range.
    for dtype, has_zeros in itertools.product((ml_dtypes.int4, ml_dtypes.uint4), (False, True)):
        zeros = integers(g, dtype, 7, 3) if has_zeros else ""
        g.node(
            "GatherBlockQuantized",
            integers(g, dtype, 7, 40),
            indices,
            scales(g, 7, 3),
            zeros,
            block_size=16,
        )
    for bits, zero_points in itertools.product((2, 4, 8), (None, "packed")):
        codes, factors, zeros = nbits_weights(g, 7, 128, bits, 32, zero_points)
        g.node(
            "GatherBlockQuantized",
            codes.reshape(7, -1),
            indices,
            factors,
            zeros,
            block_size=32,
            bits=bits,
        )
    g.check(run_onnx)


def weights_in_blocks():
    g = Graph()
    x, tokens = g.input(g.normal(5, 70)), g.input(np.array([8, 0, -2]))
    outputs = []
    for dtype, has_zeros in itertools.product(
        (ml_dtypes.int4, ml_dtypes.uint4, np.uint8), (False, True)
    ):

        def weights(shape, of_scales, dtype=dtype, has_zeros=has_zeros, **attributes):
            zeros = [integers(g, dtype, *of_scales)] * has_zeros
            return g.op(
                "DequantizeLinear",
                integers(g, dtype, *shape),
                scales(g, *of_scales),
                *zeros,
                **attributes,
            )

        tied = weights((9, 70), (9, 5), axis=1, block_size=16)
        outputs += [
            g.op("MatMul", x, weights((70, 9), (3, 9), axis=0, block_size=32)),
            g.op("MatMul", x, weights((70, 9), (9,), axis=1)),
            g.op("Gemm", x, weights((9, 70), ()), g.normal(9), transB=1),
            g.op("MatMul", x, g.op("Transpose", tied)),
            g.op("Gather", tied, tokens),
        ]
    return g.case(*outputs)


@each_cpu
def test_dequantize_linear_gives_products_and_gathers_its_integers(run_onnx, tmp_path):
    case = weights_in_blocks()
    for got, want in zip(
        run_onnx(case.model, case.inputs), as_written(case.model, case.inputs), strict=True
    ):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-4, strict=True)
    steps = steps_of(tmp_path, case.model, case.inputs)
    assert {step["op"] for step in steps} == {"block_matmul", "block_gather"}


@best
@pytest.mark.parametrize("external", [False, True])
def test_four_bit_weights_survive_both_converters(run_onnx, tmp_path, external):
    case = weights_in_blocks()
    want = run_onnx(case.model, case.inputs)
    _, *inputs = arguments_for(tmp_path, case.model, case.inputs)
    onnx.save(case.model, tmp_path / "saved.onnx", save_as_external_data=external, size_threshold=0)
    convert(tmp_path / "saved.onnx", tmp_path / "by-python")
    weft("convert", tmp_path / "saved.onnx", tmp_path / "by-weft")
    for folder in (tmp_path / "by-python", tmp_path / "by-weft"):
        weft("run", folder, *inputs, "-o", folder / "out")
        for port, expected in zip(case.model.graph.output, want, strict=True):
            np.testing.assert_array_equal(np.load(folder / "out" / f"{port.name}.npy"), expected)


def gguf_blocks(g, name, rows, depth):
    """Random bytes, in blocks whose weights gguf finds to be moderate; and those weights."""
    kind = gguf.GGMLQuantizationType[name]
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    wanted = rows * depth // elements
    blocks = integers(g, np.uint8, 40 * wanted, size)
    with np.errstate(all="ignore"):
        largest = np.abs(gguf.dequantize(blocks, kind)).max(axis=1)
    blocks = blocks[(largest > 0.01) & (largest < 30)][:wanted]
    return blocks.reshape(-1), gguf.dequantize(blocks, kind).reshape(rows, depth)


def with_opset_for_packed_blocks(case):
    case.model.opset_import[0].version = 29
    return case.model


@each_cpu
def test_gguf_types_decode_as_the_gguf_package_has_them(run_onnx, tmp_path):
    g = Graph()
    one, many = g.normal(1, 512), g.normal(9, 512)
    inputs = g.input(np.arange(70)), g.input(one), g.input(many)
    outputs, wanted = [], []
    for name in GGUF_TYPES:
        blocks, reals = gguf_blocks(g, name, 70, 512)
        w = g.op("DequantizePacked", blocks, format=f"gguf:{name.lower()}", shape=[70, 512])
        outputs += [
            g.op("Gather", w, inputs[0]),
            *(g.op("Gemm", x, w, transB=1) for x in inputs[1:]),
        ]
        wanted.append(reals)
    model = with_opset_for_packed_blocks(g.case(*outputs))
    results = run_onnx(model, g.inputs)
    for i, (name, reals) in enumerate(zip(GGUF_TYPES, wanted, strict=True)):
        rows, *products = results[3 * i : 3 * i + 3]
        np.testing.assert_array_equal(rows, reals, err_msg=name)
        for x, product in zip((one, many), products, strict=True):
            assert distance(product, x.astype(float) @ reals.T) < 2e-6, name
    assert {step["op"] for step in steps_of(tmp_path, model, g.inputs)} == {
        "block_matmul",
        "block_gather",
    }


def damaged_block(g):
    blocks = gguf_blocks(g, "Q4_K", 3, 256)[0]
    blocks[2 * 144 + 3] = 0x7E
    return "DequantizePacked", [blocks], {"format": "gguf:q4_k", "shape": [3, 256]}


def bad_nbits(change, **attributes):
    def build(g):
        codes, factors, _ = nbits_weights(g, 3, 64, 4, 32)
        operands = [g.input(g.normal(1, 64)), *change(codes, factors)]
        return (
            "MatMulNBits",
            operands,
            {"K": 64, "N": 3, "block_size": 32, "domain": MICROSOFT} | attributes,
        )

    return build


def bad_conv_scales(g):
    zero = np.array(0, np.uint8)
    x, w = g.input(integers(g, np.uint8, 1, 2, 3, 3)), integers(g, np.uint8, 4, 2, 1, 1)
    return "QLinearConv", [x, f32(1), zero, w, scales(g, 3), zero, f32(1), zero], {}


REFUSALS = {
    'tensor "w0": block 0 of row 2 is damaged': damaged_block,
    'tensor "w0": dequantize_packed: x is u8[17]': lambda g: (
        "DequantizePacked",
        [integers(g, np.uint8, 17)],
        {"format": "gguf:q4_0", "shape": [1, 32]},
    ),
    'tensor "w0": dequantize_packed: format is "gguf:q9_9"': lambda g: (
        "DequantizePacked",
        [integers(g, np.uint8, 18)],
        {"format": "gguf:q9_9", "shape": [1, 32]},
    ),
    'tensor "w1" is f32[3, 1], but needs 6 elements': bad_nbits(lambda c, s: (c, s[:, :1])),
    'tensor "w0" is u8[3, 2, 15], but needs 96 elements': bad_nbits(lambda c, s: (c[..., 1:], s)),
    'tensor "w1" is damaged: its element 0 is not finite': bad_nbits(lambda c, s: (c, s * np.inf)),
    'tensor "w0": bits is 3': bad_nbits(lambda c, s: (c, s), bits=3),
    'tensor "w1": dequantize: scale is f32[3, 9], but x is i4[64, 9]': lambda g: (
        "DequantizeLinear",
        [integers(g, ml_dtypes.int4, 64, 9), scales(g, 3, 9)],
        {"axis": 0, "block_size": 32},
    ),
    'tensor "w3" is f32[3], but the weights are u8[4, 2, 1, 1]': bad_conv_scales,
    'tensor "w0": weft has no element type FLOAT4E2M1': lambda g: (
        "DequantizeLinear",
        [np.zeros(4, ml_dtypes.float4_e2m1fn), f32(1)],
        {},
    ),
    "x is i4, but weft has kernels only for": lambda g: (
        "Transpose",
        [integers(g, ml_dtypes.int4, 2, 2)],
        {},
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_quantised_weight_is_refused_by_name(message, tmp_path):
    g = Batch("")
    kind, operands, attributes = REFUSALS[message](g)
    g.node(kind, *operands, **attributes)
    graph = helper.make_graph(
        g.nodes,
        "bad",
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
            for n, v in g.inputs.items()
        ],
        [helper.make_empty_tensor_value_info(g.nodes[0].output[0])],
        g.constants,
    )
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 29), helper.make_opsetid(MICROSOFT, 1)]
    )
    assert message in weft("run", *arguments_for(tmp_path, model, g.inputs), status=1).stderr
