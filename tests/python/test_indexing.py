"""The operators that move and select elements, against ONNX Runtime on seeded random nodes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import pytest
from graphs import Graph

NODES = 40
TYPES = [np.float32, np.float32, np.float64, np.int32, np.int64]


def integers(*values: Any) -> np.ndarray:
    return np.array(values, np.int64)


def pick(g: Graph, *choices: Any) -> Any:
    return choices[g.rng.integers(len(choices))]


def some_shape(g: Graph, rank: int = 0, least: int = 1) -> list[int]:
    shape = g.rng.integers(least, 6, rank or g.rng.integers(1, 5))
    shape[g.rng.integers(len(shape))] = g.rng.integers(least, 80)
    return shape.tolist()


def some_axis(g: Graph, shape: list[int]) -> int:
    return int(g.rng.integers(-len(shape), len(shape)))


def tensor(g: Graph, shape: Any, dtype: Any = None, most: int = 9) -> str:
    """Of small integers, which give ties and exact sums."""
    values = g.rng.integers(-most, most + 1, shape)
    return g.input(np.asarray(values).astype(dtype or pick(g, *TYPES)))


def with_outputs(g: Graph, first: str, count: int) -> list[str]:
    g.nodes[-1].output.extend(f"{first}_{i}" for i in range(1, count))
    return list(g.nodes[-1].output)


def tile(g: Graph) -> list[str]:
    shape = pick(g, some_shape(g, least=0), some_shape(g), [2] * 8)
    x = g.op("Neg", tensor(g, shape))
    times = g.rng.integers(1, pick(g, 2, 3, 3), len(shape))
    return [g.op("Neg", g.op("Tile", x, pick(g, times, g.input(times))))]


def blocks(g: Graph) -> list[str]:
    block = pick(g, 1, 2, 3, 4, 8)
    images, channels, rows, columns = *g.rng.integers(1, 4, 3), g.rng.integers(1, 30)
    deep = tensor(g, [images, channels * block**2, rows, columns], np.float32, 999)
    wide = g.op("DepthToSpace", deep, blocksize=block, mode=pick(g, "DCR", "CRD"))
    return [wide, g.op("SpaceToDepth", wide, blocksize=block)]


def reduction(g: Graph, dtype: Any) -> str:
    return pick(g, "none", "add", "max", "min", "mul" if dtype == np.float64 else "none")


def elements(g: Graph) -> list[str]:
    shape, dtype = some_shape(g), pick(g, *TYPES)
    axis = some_axis(g, shape)
    part = [int(g.rng.integers(1, size + 1)) for size in shape]
    part[axis] = int(g.rng.integers(1, 9))
    unexpanded = [pick(g, size, 1) for size in part]
    given = g.rng.integers(-shape[axis], shape[axis], unexpanded).astype(pick(g, "i4", "i8"))
    indices = g.op("Expand", g.input(given), integers(*part))
    x, updates = g.op("Neg", tensor(g, shape, dtype)), tensor(g, part, dtype)
    gathered = g.op("GatherElements", x, indices, axis=axis)
    y = g.op("ScatterElements", x, indices, updates, axis=axis, reduction=reduction(g, dtype))
    return [gathered, g.op("Neg", y)]


def index_rows(g: Graph) -> list[str]:
    shape, dtype = some_shape(g), pick(g, *TYPES)
    indexed, rows = int(g.rng.integers(1, len(shape) + 1)), int(g.rng.integers(0, 9))
    columns = [g.rng.integers(-size, size, rows) for size in shape[:indexed]]
    indices = g.input(np.stack(columns, axis=-1))
    x, updates = g.op("Neg", tensor(g, shape, dtype)), tensor(g, [rows, *shape[indexed:]], dtype)
    gathered = g.op("GatherND", x, indices)
    y = g.op("ScatterND", x, indices, updates, reduction=reduction(g, dtype))
    return [gathered, g.op("Neg", y)]


def rare_copies(g: Graph) -> list[str]:
    shape = some_shape(g, 3)
    x = tensor(g, shape, np.float32)
    time_axis = pick(g, 0, 1)
    lengths = g.rng.integers(0, shape[time_axis] + 1, shape[1 - time_axis])
    axes = pick(g, [0, 1, 2], [-1], [2, 0])
    classes = tensor(g, shape[:2], np.int64)
    values = np.array([2, 5], np.float32)
    return [
        g.op("ReverseSequence", x, lengths, time_axis=time_axis, batch_axis=1 - time_axis),
        g.op("CenterCropPad", x, g.rng.integers(1, 9, len(axes)), axes=axes),
        g.op("OneHot", classes, integers(pick(g, 1, 7)), values, axis=some_axis(g, shape)),
        g.op("EyeLike", classes, k=int(g.rng.integers(-6, 7)), dtype=pick(g, 1, 6)),
    ]


def top_k(g: Graph) -> list[str]:
    shape = pick(g, some_shape(g), [2, 3000])
    axis = some_axis(g, shape)
    k = int(g.rng.integers(0, min(shape[axis], pick(g, 5, 400, 3000)) + 1))
    x = tensor(g, shape, most=pick(g, 3, 9999))
    return with_outputs(g, g.op("TopK", x, integers(k), axis=axis, largest=pick(g, 0, 1)), 2)


def nonzero(g: Graph) -> list[str]:
    shape = some_shape(g, least=0)
    x = tensor(g, shape, pick(g, np.bool_, np.float32, np.int64), most=1)
    axis = some_axis(g, shape)
    condition = g.rng.random(g.rng.integers(0, shape[axis] + 1)) < 0.5
    along = pick(g, {"axis": axis}, {}) if min(shape) > 0 else {"axis": axis}
    return [g.op("NonZero", x), g.op("Compress", x, pick(g, condition, g.input(condition)), **along)]


def unique(g: Graph) -> list[str]:
    shape = some_shape(g, pick(g, 1, 2, 3))
    x = tensor(g, shape, pick(g, np.float32, np.int64, np.int8), most=1)
    along = pick(g, {"axis": some_axis(g, shape)}, {})
    return with_outputs(g, g.op("Unique", x, sorted=pick(g, 0, 1), **along), 4)


def suppression(g: Graph) -> list[str]:
    images, classes, count = *g.rng.integers(1, 4, 2), g.rng.integers(1, 400)
    boxes = g.input(g.rng.integers(0, 9, (images, count, 4)).astype(np.float32))
    scores = tensor(g, [images, classes, count], np.float32, most=99)
    optional = [
        integers(pick(g, 0, 3, 30, 2**63 - 1)),
        np.array([pick(g, 0, 0.25, 0.5, 1)], np.float32),
        np.array([pick(g, -5, 90, 99)], np.float32),
    ]
    given = optional[: pick(g, 0, 1, 2, 2, 3, 3, 3)]
    return [g.op("NonMaxSuppression", boxes, scores, *given, center_point_box=pick(g, 0, 1))]


@pytest.mark.parametrize("run_onnx", ["best"], indirect=True)
@pytest.mark.parametrize(
    "add", [tile, blocks, elements, index_rows, rare_copies, top_k, nonzero, unique, suppression]
)
def test_agrees_with_onnx_runtime(run_onnx: Any, add: Callable[[Graph], list[str]]) -> None:
    g = Graph()
    outputs = [name for _ in range(NODES) for name in add(g)]
    case = g.case(*outputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Its threads race where a scatter's indices repeat.
    session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
    wanted = session.run(None, case.inputs)
    for name, got, want in zip(outputs, run_onnx(case.model, case.inputs), wanted, strict=True):
        np.testing.assert_array_equal(got, want, err_msg=name, strict=True)
