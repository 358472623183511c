"""The benchmark corpus, as ONNX models with seeded random weights.

`python3 workloads.py DIR` writes DIR/FAMILY/NAME/model.onnx and one .npy file per input.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial as of
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from graphs import Case, Graph


def matmul(m: int, n: int, k: int, dtype: Any = np.float32, packed: bool = True) -> Case:
    g = Graph()
    a, b = g.normal(m, k, dtype=dtype), g.normal(k, n, dtype=dtype)
    return g.case(g.op("MatMul", g.input(a), b if packed else g.input(b)))


def bmm(batch: int, m: int, n: int, k: int) -> Case:
    g = Graph()
    return g.case(g.op("MatMul", g.input(g.normal(batch, m, k)), g.input(g.normal(batch, k, n))))


def matmul_int8(m: int, n: int, k: int) -> Case:
    g = Graph()
    a = g.rng.integers(0, 256, (m, k), np.uint8)
    return g.case(g.op("MatMulInteger", g.input(a), g.rng.integers(-64, 64, (k, n), np.int8)))


def conv_node(
    g: Graph, x: str, cin: int, cout: int, k: int, stride: int = 1, group: int = 1
) -> str:
    w = g.normal(cout, cin // group, k, k, scale=(cin // group * k * k) ** -0.5)
    return g.op(
        "Conv",
        x,
        w,
        g.normal(cout, scale=0.1),
        strides=[stride] * 2,
        pads=[k // 2] * 4,
        group=group,
    )


def conv(
    cin: int, cout: int, size: int, k: int, stride: int = 1, group: int = 1, batch: int = 1
) -> Case:
    g = Graph()
    x = g.input(g.normal(batch, cin, size, size))
    return g.case(g.op("Relu", conv_node(g, x, cin, cout, k, stride, group)))


def conv_transpose(cin: int, cout: int, size: int) -> Case:
    g = Graph()
    x = g.input(g.normal(1, cin, size, size))
    return g.case(g.op("ConvTranspose", x, g.normal(cin, cout, 4, 4), strides=[2, 2], pads=[1] * 4))


def plain(kind: str, *shapes: tuple[int, ...], **attributes: Any) -> Case:
    g = Graph()
    values = [g.normal(*shape) for shape in shapes]
    values = [np.abs(v) + np.float32(0.01) for v in values] if kind in ("Log", "Pow") else values
    return g.case(g.op(kind, *map(g.input, values), **attributes))


def reduce(kind: str, shape: tuple[int, ...], axes: list[int]) -> Case:
    g = Graph()
    return g.case(g.op(kind, g.input(g.normal(*shape)), np.array(axes)))


def chain(n: int) -> Case:
    g = Graph()
    a, b, c = (g.input(g.normal(n)) for _ in range(3))
    return g.case(g.op("Mul", g.op("Relu", g.op("Add", g.op("Mul", a, b), c)), a))


def forest(trees: int, depth: int, features: int, rows: int) -> Case:
    g = Graph()
    size, inner = 2 ** (depth + 1) - 1, 2**depth - 1
    tree, node = np.divmod(np.arange(trees * size), size)
    branch = node < inner
    leaves = int((~branch).sum())
    return g.case(
        g.op(
            "TreeEnsembleRegressor",
            g.input(g.normal(rows, features)),
            n_targets=1,
            nodes_treeids=tree.tolist(),
            nodes_nodeids=node.tolist(),
            nodes_modes=["BRANCH_LEQ" if b else "LEAF" for b in branch],
            nodes_featureids=g.rng.integers(0, features, node.size).tolist(),
            nodes_values=g.normal(node.size).tolist(),
            nodes_truenodeids=((2 * node + 1) * branch).tolist(),
            nodes_falsenodeids=((2 * node + 2) * branch).tolist(),
            target_treeids=tree[~branch].tolist(),
            target_nodeids=node[~branch].tolist(),
            target_ids=[0] * leaves,
            target_weights=g.normal(leaves).tolist(),
        )
    )


def dense(g: Graph, x: str, k: int, n: int) -> str:
    return g.op("Add", g.op("MatMul", x, g.normal(k, n, scale=k**-0.5)), g.normal(n, scale=0.1))


def mlp(batch: int, *widths: int) -> Case:
    g = Graph()
    x = g.input(g.normal(batch, widths[0]))
    for k, n in pairwise(widths[:-1]):
        x = g.op("Relu", dense(g, x, k, n))
    return g.case(g.op("Softmax", dense(g, x, *widths[-2:])))


def classify(g: Graph, x: str, channels: int) -> Case:
    return g.case(dense(g, g.op("Flatten", g.op("GlobalAveragePool", x)), channels, 1000))


def resnet18(size: int = 224) -> Case:
    g = Graph()
    x = g.op("Relu", conv_node(g, g.input(g.normal(1, 3, size, size)), 3, 64, 7, 2))
    x, cin = g.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for c in (64, 64, 128, 128, 256, 256, 512, 512):
        y = conv_node(g, g.op("Relu", conv_node(g, x, cin, c, 3, c // cin)), c, c, 3)
        x, cin = g.op("Relu", g.op("Add", y, x if c == cin else conv_node(g, x, cin, c, 1, 2))), c
    return classify(g, x, 512)


def mobilenet_v2(size: int = 224) -> Case:
    g = Graph()

    def relu6(x: str) -> str:
        return g.op("Clip", x, np.array(0, np.float32), np.array(6, np.float32))

    x, cin = relu6(conv_node(g, g.input(g.normal(1, 3, size, size)), 3, 32, 3, 2)), 32
    stages = [
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ]
    for expand, c, repeats, stride in stages:
        for i in range(repeats):
            wide = cin * expand
            y = relu6(conv_node(g, x, cin, wide, 1)) if expand > 1 else x
            y = conv_node(
                g, relu6(conv_node(g, y, wide, wide, 3, 1 if i else stride, wide)), wide, c, 1
            )
            x, cin = (g.op("Add", x, y) if i else y), c
    return classify(g, relu6(conv_node(g, x, cin, 1280, 1)), 1280)


def encoder(tokens: int, width: int = 384, heads: int = 12, layers: int = 6) -> Case:
    """A transformer encoder of all-MiniLM-L6-v2's size."""
    g = Graph()

    def add_norm(x: str, y: str) -> str:
        return g.op(
            "LayerNormalization",
            g.op("Add", x, y),
            1 + g.normal(width, scale=0.1),
            g.normal(width, scale=0.1),
        )

    x = g.input(g.normal(1, tokens, width))
    for _ in range(layers):
        qkv = [dense(g, x, width, width) for _ in range(3)]
        x = add_norm(
            x,
            dense(g, g.op("Attention", *qkv, q_num_heads=heads, kv_num_heads=heads), width, width),
        )
        x = add_norm(x, dense(g, g.op("Gelu", dense(g, x, width, 4 * width)), 4 * width, width))
    return g.case(x)


FAMILIES: dict[str, dict[str, Callable[[], Case]]] = {
    "matmul": {  # M x N x K
        "1x3072x768": of(matmul, 1, 3072, 768),
        "8x3072x768": of(matmul, 8, 3072, 768),
        "4096x4x256": of(matmul, 4096, 4, 256),
        "3136x64x576": of(matmul, 3136, 64, 576),
        "64x64x16384-dynamic": of(matmul, 64, 64, 16384, packed=False),
        "257x255x253-dynamic": of(matmul, 257, 255, 253, packed=False),
        "bmm-12x128x128x32": of(bmm, 12, 128, 128, 32),
    },
    "matmul-large": {
        "128x1536x384": of(matmul, 128, 1536, 384),
        "512x512x512": of(matmul, 512, 512, 512),
        "1024x1024x1024-dynamic": of(matmul, 1024, 1024, 1024, packed=False),
        "2048x2048x2048": of(matmul, 2048, 2048, 2048),
    },
    "matmul-types": {
        "f64-512x512x512": of(matmul, 512, 512, 512, np.float64),
        "f64-32x32x16384": of(matmul, 32, 32, 16384, np.float64),
        "f16-1x3072x768": of(matmul, 1, 3072, 768, np.float16),
        "f16-128x1536x384": of(matmul, 128, 1536, 384, np.float16),
        "int8-1x3072x768": of(matmul_int8, 1, 3072, 768),
        "int8-512x512x512": of(matmul_int8, 512, 512, 512),
    },
    "conv": {  # channels in, channels out, image side, kernel side, stride, groups
        "stem-7x7": of(conv, 3, 64, 224, 7, 2),
        "3x3-64-56": of(conv, 64, 64, 56, 3),
        "3x3-128-28": of(conv, 128, 128, 28, 3),
        "3x3-256-14": of(conv, 256, 256, 14, 3),
        "3x3-512-7": of(conv, 512, 512, 7, 3),
        "3x3-stride2": of(conv, 64, 128, 56, 3, 2),
        "1x1-256-64": of(conv, 256, 64, 56, 1),
        "grouped-32": of(conv, 128, 128, 56, 3, 1, 32),
        "depthwise-144": of(conv, 144, 144, 56, 3, 1, 144),
        "transposed-4x4": of(conv_transpose, 128, 64, 32),
    },
    "elementwise": {
        **{
            k.lower(): of(plain, k, (128, 1024))
            for k in ("Exp", "Log", "Tanh", "Sigmoid", "Gelu", "Sin", "Softplus")
        },
        "pow": of(plain, "Pow", (128, 1024), (128, 1024)),
        "add-channel": of(plain, "Add", (8, 64, 14, 14), (64, 1, 1)),
        "mul-short-rows": of(plain, "Mul", (32768, 3), (3,)),
        "chain-of-4": of(chain, 1 << 20),
        "sum-rows": of(reduce, "ReduceSum", (256, 1024), [1]),
        "mean-nhw": of(reduce, "ReduceMean", (8, 64, 28, 28), [0, 2, 3]),
        "nchw-to-nhwc": of(plain, "Transpose", (1, 64, 56, 56), perm=[0, 2, 3, 1]),
    },
    "rows": {
        "softmax-128x1024": of(plain, "Softmax", (128, 1024)),
        "softmax-8192x10": of(plain, "Softmax", (8192, 10)),
        "softmax-channel": of(plain, "Softmax", (1, 21, 64, 64), axis=1),
        "layernorm-128x768": of(plain, "LayerNormalization", (128, 768), (768,), (768,)),
        "layernorm-2048x48": of(plain, "LayerNormalization", (2048, 48), (48,), (48,)),
    },
    "attention": {
        "encoder-128": of(plain, "Attention", *[(1, 12, 128, 64)] * 3),
        "causal-1024": of(plain, "Attention", *[(1, 12, 1024, 64)] * 3, is_causal=1),
        "decode-grouped-4096": of(plain, "Attention", (1, 16, 1, 128), *[(1, 4, 4096, 128)] * 2),
        "rmsnorm-32x4096": of(plain, "RMSNormalization", (32, 4096), (4096,)),
        "bias-gelu": of(plain, "BiasGelu", (128, 1536), (1536,)),
        "cdist": of(plain, "CDist", (256, 128), (1024, 128), metric="sqeuclidean"),
    },
    "trees": {
        "100x6-rows-1000": of(forest, 100, 6, 32, 1000),
        "100x10-rows-1000": of(forest, 100, 10, 100, 1000),
        "1000x6-rows-1": of(forest, 1000, 6, 32, 1),
    },
    "models": {
        "mlp-16-32-4-batch-1024": of(mlp, 1024, 16, 32, 4),
        "mlp-784-512-256-10-batch-64": of(mlp, 64, 784, 512, 256, 10),
        "resnet18": resnet18,
        "mobilenet-v2": mobilenet_v2,
        "encoder-128": of(encoder, 128),
    },
}


def write(case: Case, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(case.model, folder / "model.onnx")
    for name, value in case.inputs.items():
        np.save(folder / f"{name}.npy", value)


if __name__ == "__main__":
    for family, members in FAMILIES.items():
        for name, build in members.items():
            write(build(), Path(sys.argv[1], family, name))
