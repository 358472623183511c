"""Small inputs of kinds that other kernel libraries have got wrong, with the right results.

Each stands for a whole kind of fault: every kernel of the operation must get it right, in the
vector body and in the tail, on every instruction set and back end.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from graphs import Case, Graph

nan, inf = np.nan, np.inf


def f32(values: Any, *shape: int) -> np.ndarray:
    array = np.array(values, np.float32)
    return array.reshape(shape) if shape else array


def one(
    kind: str,
    x: np.ndarray,
    *weights: np.ndarray,
    gives: np.ndarray,
    rtol: float = 1e-5,
    atol: float = 0.0,
    **attributes: Any,
) -> Case:
    g = Graph()
    return g.case(
        g.op(kind, g.input(x), *weights, **attributes), expected=[gives], rtol=rtol, atol=atol
    )


def attend(values: np.ndarray, mask: np.ndarray, gives: list[float]) -> Case:
    """Attention with equal scores, so each query averages the values that its mask lets through."""
    queries, keys = (np.zeros((1, 1, n, 1), np.float32) for n in mask.shape)
    return one(
        "Attention", queries, keys, values.reshape(1, 1, -1, 1), mask, gives=f32(gives, 1, 1, -1, 1)
    )


def shared_intermediate() -> Case:
    g = Graph()
    x = g.input(f32([-1, 2]))
    t = g.op("Add", x, x)
    return g.case(g.op("Add", g.op("Relu", t), g.op("Mul", t, t)), expected=[f32([4, 20])])


def ones(*shape: int) -> np.ndarray:
    return np.ones(shape, np.float32)


CASES: dict[str, Case] = {
    "softmax-large-logits": one(
        "Softmax", f32([[1000, 0], [-1000, -1000]]), gives=f32([[1, 0], [0.5, 0.5]]), atol=1e-37
    ),
    "softmax-minus-infinity": one("Softmax", f32([0, -inf, 0]), gives=f32([0.5, 0, 0.5])),
    "layernorm-large-mean": one(
        "LayerNormalization",
        f32([[30000, 30001, 30002, 30003]]),
        ones(4),
        gives=f32([[-1.341635, -0.447212, 0.447212, 1.341635]]),
    ),
    "layernorm-constant-row": one(
        "LayerNormalization", 1234 * ones(1, 256), ones(256), gives=0 * ones(1, 256)
    ),
    "relu-keeps-nan": one("Relu", f32([nan, -1, 2]), gives=f32([nan, 0, 2])),
    "maxpool-keeps-nan": one(
        "MaxPool",
        f32([nan, 1, 1, nan, 2, 3], 1, 1, 1, 6),
        kernel_shape=[1, 2],
        strides=[1, 2],
        gives=f32([nan, nan, 3], 1, 1, 1, 3),
    ),
    "sigmoid-tails": one("Sigmoid", f32([-18, -inf, 18, inf]), gives=f32([1.522998e-8, 0, 1, 1])),
    "exp-near-overflow": one("Exp", f32([88.5, 89, -inf]), gives=f32([2.7230878e38, inf, 0])),
    "gelu-tanh-large": one(
        "Gelu",
        f32([11, 20, 1e20, -14]),
        approximate="tanh",
        gives=f32([11, 20, 1e20, 0]),
        atol=1e-30,
    ),
    "f16-mean-does-not-overflow": one(
        "ReduceMean", np.ones(70000, np.float16), gives=np.ones(1, np.float16)
    ),
    "f16-rmsnorm-does-not-overflow": one(
        "RMSNormalization",
        np.float16([[300, -300, 400, -400]]),
        np.ones(4, np.float16),
        gives=np.float16([[0.8485, -0.8485, 1.1314, -1.1314]]),
        rtol=1e-3,
    ),
    "long-sum-on-outer-axis": one(
        "ReduceMean", 0.1 * ones(1 << 20, 3), np.array([0]), gives=0.1 * ones(1, 3)
    ),
    "gemm-beta-zero-ignores-c": one(
        "Gemm", f32([[2]]), f32([[3]]), f32([[nan]]), beta=0.0, gives=f32([[6]])
    ),
    "matmul-empty-k": one("MatMul", ones(2, 0), ones(0, 3), gives=0 * ones(2, 3)),
    "matmul-empty-m": one("MatMul", ones(1, 0, 4), ones(4, 3), gives=ones(1, 0, 3)),
    "int8-does-not-saturate": one(
        "MatMulInteger",
        np.full((1, 64), 255, np.uint8),
        np.full((64, 1), 127, np.int8),
        gives=np.int32([[64 * 255 * 127]]),
        rtol=0,
    ),
    "quantize-clamps-then-rounds-to-even": one(
        "QuantizeLinear",
        f32([1e10, inf, -inf, 0.5, 1.5, 2.5]),
        f32(1),
        np.array(0, np.uint8),
        gives=np.uint8([255, 255, 0, 0, 2, 2]),
        rtol=0,
    ),
    "conv-same-pads-at-the-end": one(
        "Conv",
        f32([1, 2, 3, 4], 1, 1, 1, 4),
        ones(1, 1, 1, 3),
        strides=[2, 2],
        auto_pad="SAME_UPPER",
        gives=f32([6, 7], 1, 1, 1, 2),
    ),
    "conv-same-with-dilation": one(
        "Conv",
        f32([1, 2, 3, 4, 5], 1, 1, 1, 5),
        ones(1, 1, 1, 3),
        dilations=[1, 2],
        auto_pad="SAME_UPPER",
        gives=f32([4, 6, 9, 6, 8], 1, 1, 1, 5),
    ),
    "conv-groups-stay-apart": one(
        "Conv",
        f32([0, 0, 0, 1], 1, 4, 1, 1),
        ones(16, 2, 1, 1),
        group=2,
        gives=f32([0] * 8 + [1] * 8, 1, 16, 1, 1),
    ),
    "avgpool-ceil-divisor": one(
        "AveragePool",
        f32([3, 6, 9, 12], 1, 1, 1, 4),
        kernel_shape=[1, 3],
        strides=[1, 2],
        pads=[0, 1, 0, 1],
        ceil_mode=1,
        count_include_pad=1,
        gives=f32([3, 9, 6], 1, 1, 1, 3),
    ),
    "attention-fully-masked-row": attend(
        f32([10, 20]), np.array([[True, True], [False, False]]), [15, 0]
    ),
    "attention-first-blocks-masked": attend(f32(range(640)), f32([[-inf] * 638 + [0, 0]]), [638.5]),
    "tree-missing-value-direction": one(
        "TreeEnsembleRegressor",
        f32([[nan], [0.5], [0.6]]),
        gives=f32([[1], [1], [2]]),
        n_targets=1,
        nodes_treeids=[0, 0, 0],
        nodes_nodeids=[0, 1, 2],
        nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"],
        nodes_featureids=[0, 0, 0],
        nodes_values=[0.5, 0.0, 0.0],
        nodes_truenodeids=[1, 0, 0],
        nodes_falsenodeids=[2, 0, 0],
        nodes_missing_value_tracks_true=[1, 0, 0],
        target_treeids=[0, 0],
        target_nodeids=[1, 2],
        target_ids=[0, 0],
        target_weights=[1.0, 2.0],
    ),
    "fusion-keeps-a-shared-intermediate": shared_intermediate(),
}
