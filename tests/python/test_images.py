"""The operators on images and the quantised ones, on random attributes, against ONNX Runtime.

ONNX's own evaluator stands in where ONNX Runtime lacks something, or disagrees with it.
"""

import itertools

import numpy as np
import onnxruntime
import pytest
from graphs import Graph
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

pytestmark = pytest.mark.parametrize("run_onnx", ["best"], indirect=True)

TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


def by_runtime(model, inputs):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


def by_evaluator(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


def check(run_onnx, g, *, opset=21, peer=by_runtime, atol=2e-5):
    """Compares every node's result."""
    outputs = [node.output[0] for node in g.nodes]
    ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in g.inputs.items()
    ]
    graph = helper.make_graph(g.nodes, "nodes", inputs, ports, g.constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    nodes = {node.output[0]: node for node in g.nodes}
    for name, got, want in zip(
        outputs, run_onnx(model, g.inputs), peer(model, g.inputs), strict=True
    ):
        which = helper.printable_node(nodes[name])
        np.testing.assert_allclose(got, want, rtol=0, atol=atol, strict=True, err_msg=which)


def floats(*values):
    return np.array(values, np.float32)


def pick(g, *choices):
    return choices[g.rng.integers(len(choices))]


def image(g, *leading, sides=2, least=2, most=14):
    return g.input(g.normal(*leading, *g.rng.integers(least, most, sides)))


def integers(g, dtype, *shape):
    return g.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def test_resize_to_the_nearest(run_onnx):
    """Where a rounded scale puts a position within an ulp of a tie, the three programs differ."""
    g = Graph()
    x = g.input(g.normal(1, 2, 10, 21))
    roundings = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    for transform, rounding in itertools.product(TRANSFORMS, roundings):
        attributes = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
        for _ in range(3):
            scales = floats(1, 1, *g.rng.choice([0.25, 0.5, 1, 2, 4], 2))
            g.op("Resize", x, floats(), scales, **attributes)
    as_pytorch = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for scale in (0.3, 0.6, 0.7, 1.2, 1.5, 3):
        g.op("Resize", x, "", floats(1, 1, scale, scale), **as_pytorch)
    check(run_onnx, g)


def random_filter(g):
    return {
        "mode": pick(g, "linear", "cubic"),
        "antialias": pick(g, 0, 1),
        "coordinate_transformation_mode": pick(g, *TRANSFORMS, "tf_crop_and_resize"),
        "cubic_coeff_a": pick(g, -0.5, -0.75),
        "exclude_outside": pick(g, 0, 1),
        "extrapolation_value": 7.0,
    }


def test_resize_of_images(run_onnx):
    g = Graph()
    x = g.input(g.normal(1, 2, 10, 21))
    for _ in range(100):
        attributes = random_filter(g)
        # ONNX Runtime refuses exclude_outside for a linear filter that is not stretched.
        attributes["exclude_outside"] *= attributes["mode"] == "cubic" or attributes["antialias"]
        roi = floats(*g.rng.uniform(-0.1, 0.4, 2), *g.rng.uniform(0.6, 1.1, 2))
        if pick(g, True, False):
            target = [floats(*g.rng.choice([0.3, 0.5, 0.6, 0.7, 1.5, 2, 3], 2))]
        else:
            target = ["", g.rng.integers(3, 30, 2)]
            attributes["keep_aspect_ratio_policy"] = pick(g, "stretch", "not_larger", "not_smaller")
        g.op("Resize", x, roi, *target, axes=[2, 3], **attributes)
    check(run_onnx, g)


def test_resize_along_any_axes(run_onnx):
    """Its scales are exact: an ulp beyond a pixel's centre, the evaluator is off by a pixel."""
    g = Graph()
    x = g.input(g.normal(4, 8, 4, 12))
    for _ in range(50):
        axes = g.rng.permutation(4)[: g.rng.integers(1, 5)]
        roi = g.rng.uniform(-0.1, 0.4, (2, len(axes))) + np.array([[0], [0.7]])
        scales = floats(*g.rng.choice([0.25, 0.5, 1, 2], len(axes)))
        g.op("Resize", x, roi.ravel(), scales, axes=axes, **random_filter(g))
    check(run_onnx, g, peer=by_evaluator)


def test_resize_of_integers_and_of_nothing(run_onnx):
    g = Graph()
    for dtype, mode in itertools.product((np.uint8, np.int8, np.int32), ("nearest", "linear")):
        g.op("Resize", g.input(integers(g, dtype, 5, 6)), "", "", np.array([10, 3]), mode=mode)
    g.op("Resize", g.input(g.normal(0, 2, 3, 3)), "", floats(1, 1, 2, 2))
    check(run_onnx, g, peer=by_evaluator, atol=0)


@pytest.mark.parametrize("opset", [7, 9, 10, 11])
def test_resize_in_older_opsets(run_onnx, opset):
    g = Graph()
    x = g.input(g.normal(1, 2, 5, 7))
    for mode in ("nearest", "linear"):
        scales = floats(1, 1, 2.5, 3 if opset < 10 else 0.6)
        if opset == 7:
            g.op("Upsample", x, scales=scales, mode=mode)
        elif opset < 11:
            g.op("Upsample" if opset == 9 else "Resize", x, scales, mode=mode)
        else:
            transform = {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}
            g.op("Resize", x, floats(), floats(), np.array([1, 2, 10, 4]), mode=mode, **transform)
    check(run_onnx, g, opset=opset)


def test_grid_sample_and_affine_grid(run_onnx):
    g = Graph()
    choices = itertools.product(
        ("nearest", "linear", "cubic"), ("zeros", "border", "reflection"), (0, 1)
    )
    for mode, padding, align in choices:
        for sides in (2,) if mode == "cubic" else (2, 3):
            size = np.array([2, 3, *g.rng.integers(2, 7, sides)])
            grid = g.op(
                "AffineGrid", g.input(g.normal(2, sides, sides + 1)), size, align_corners=align
            )
            x = image(g, 2, 3, sides=sides, most=8)
            g.op("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=align)
    check(run_onnx, g)


@pytest.mark.parametrize("opset", [10, 16])
def test_regions(run_onnx, opset):
    g = Graph()
    x = g.input(g.normal(2, 9, 10, 13))
    corners = g.rng.uniform(-3, 14, (12, 2))
    rois = np.hstack([corners, corners + g.rng.uniform(0, 16, (12, 2))]).astype(np.float32)
    images = g.rng.integers(0, 2, 12)
    for mode, ratio, scale in itertools.product(("avg", "max"), (0, 1, 3), (1.0, 0.3)):
        attributes = {"mode": mode, "sampling_ratio": ratio, "spatial_scale": scale}
        g.op("RoiAlign", x, rois, images, output_height=3, output_width=2, **attributes)
    for scale in (1.0, 0.3):
        rows = np.column_stack([images, rois]).astype(np.float32)
        g.op("MaxRoiPool", x, rows, pooled_shape=[3, 2], spatial_scale=scale)
    check(run_onnx, g, opset=opset)


def window(g, sides):
    return {
        "strides": g.rng.integers(1, 3, sides),
        "dilations": g.rng.integers(1, 3, sides),
        "pads": g.rng.integers(0, 2, 2 * sides),
    }


def window_counts(sizes, kernel, attributes):
    padded = sizes + attributes["pads"].reshape(2, -1).sum(axis=0)
    return (padded - (kernel - 1) * attributes["dilations"] - 1) // attributes["strides"] + 1


def test_rare_pools_and_norms(run_onnx):
    g = Graph()
    for sides, p in itertools.product((1, 2, 3), (1, 2, 3)):
        x = image(g, 2, 2, sides=sides, least=5, most=8)
        kernel = g.rng.integers(2, 4, sides)
        g.op("LpPool", x, p=p, kernel_shape=kernel, ceil_mode=pick(g, 0, 1), **window(g, sides))
        g.op("GlobalLpPool", image(g, 2, 2, sides=sides, most=4), p=p)
    for size in (1, 3, 9):
        g.op("LRN", image(g, 2, 6), size=size, alpha=0.3, beta=0.6, bias=1.5)
    x = g.input(g.normal(2, 2, 3, 3))
    places = g.rng.permutation(4 * 36)[:36].reshape(2, 2, 3, 3)
    g.op("MaxUnpool", x, places, kernel_shape=[2, 2], strides=[2, 2])
    g.op("MaxUnpool", x, places, np.array([2, 2, 7, 7]), kernel_shape=[2, 2], strides=[2, 2])
    check(run_onnx, g)


@pytest.mark.parametrize(("sides", "peer"), [(1, by_evaluator), (2, by_runtime), (3, by_evaluator)])
def test_col2im_and_deform_conv(run_onnx, sides, peer):
    g = Graph()
    for _ in range(5 if sides < 3 else 1):
        sizes, kernel = g.rng.integers(5, 8, sides), g.rng.integers(1, 4, sides)
        attributes = window(g, sides)
        counts = window_counts(sizes, kernel, attributes)
        columns = g.input(g.normal(2, 3 * kernel.prod(), counts.prod()))
        g.op("Col2Im", columns, sizes, kernel, **attributes)
        if sides == 2:
            groups, offset_groups = g.rng.integers(1, 3, 2)
            taps = offset_groups * kernel.prod()
            operands = [g.input(g.normal(2, 4, *sizes)), g.normal(6, 4 // groups, *kernel)]
            operands += [g.input(g.normal(2, 2 * taps, *counts, scale=2)), g.normal(6)]
            operands += pick(g, [], [g.input(g.normal(2, taps, *counts))])
            g.op("DeformConv", *operands, group=groups, offset_group=offset_groups, **attributes)
    check(run_onnx, g, peer=peer)


def test_quantised_operators(run_onnx):
    g = Graph()
    for sides, dtype in itertools.product((1, 2, 3), (np.uint8, np.int8)):
        x = g.input(integers(g, dtype, 2, 4, *[5] * sides))
        w = integers(g, dtype, 6, 2, *[2] * sides)
        zero, w_zero = integers(g, dtype), integers(g, dtype)
        attributes = {"group": 2, **window(g, sides)}
        g.op("ConvInteger", x, w, zero, w_zero, **attributes)
        scale, y_scale = np.array(0.1, np.float32), np.array(1.3, np.float32)
        w_scales = g.rng.uniform(0.01, 0.05, 6).astype(np.float32)
        bias = g.rng.integers(-9999, 9999, 6, np.int32)
        g.op("QLinearConv", x, scale, zero, w, w_scales, w_zero, y_scale, zero, bias, **attributes)
        b, b_zeros = integers(g, dtype, 5, 6), integers(g, dtype, 6)
        g.op("QLinearMatMul", x, scale, zero, b, w_scales, b_zeros, y_scale, zero)
    for dtype in (np.uint16, np.int16):
        parameters = (floats(1e-5, 1e-4, 0.1), integers(g, dtype, 3))
        g.op("DequantizeLinear", g.op("QuantizeLinear", image(g, 2, 3), *parameters), *parameters)
    check(run_onnx, g, atol=0)


def test_dequantize_packed(run_onnx):
    formats = {
        32: {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36},
        64: {"q2_0": 18, "nvfp4": 36, "mxfp4": 2 * 17, "iq4_nl": 2 * 18},
        128: {"q1_0": 18},
        256: {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "q8_k": 292},
        512: {"iq4_xs": 2 * 136, "tq1_0": 2 * 54, "tq2_0": 2 * 66},
    }
    g = Graph()
    for row, sizes in formats.items():
        for name, size in sizes.items():
            x = g.input(integers(g, np.uint8, 20 * size))
            g.op("DequantizePacked", x, format=f"gguf:{name}", shape=[20, row])
    with np.errstate(all="ignore"):
        check(run_onnx, g, opset=29, peer=by_evaluator, atol=0)


@pytest.mark.parametrize("half", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_a_network_in_halves_rounds_only_its_result(run_onnx, half):
    def network(dtype):
        g = Graph()

        def exact(*shape, least=-8):
            return (g.rng.integers(least, 9, shape) / 16).astype(np.float32)

        def weight(*shape, least=-8):
            return exact(*shape, least=least).astype(helper.tensor_dtype_to_np_dtype(dtype))

        x = g.op("Cast", g.input(exact(2, 8, 6, 6)), to=dtype)
        y = g.op("Conv", x, weight(8, 8, 3, 3), pads=[1] * 4)
        y = g.op("BatchNormalization", y, weight(8), weight(8), weight(8), weight(8, least=1))
        y = g.op("MaxPool", g.op("Relu", g.op("Add", y, x)), kernel_shape=[2, 2], strides=[2, 2])
        y = g.op("ConvTranspose", y, weight(8, 4, 2, 2), weight(4), strides=[2, 2])
        return g.case(g.op("Cast", y, to=TensorProto.FLOAT))

    narrow, wide = network(half), network(TensorProto.FLOAT)
    [got], [want] = run_onnx(narrow.model, narrow.inputs), by_runtime(wide.model, wide.inputs)
    half_a_place = 2**-11 if half == TensorProto.FLOAT16 else 2**-8
    np.testing.assert_allclose(got, want, rtol=half_a_place, atol=1e-5)
