"""Benchmark cases for moving and selecting elements."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from graphs import Case, Graph

Shape = tuple[int, ...]


def integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def unary(kind: str, shape: Shape, *weights: np.ndarray, **attributes: Any) -> Case:
    g = Graph()
    return g.case(g.op(kind, g.input(g.normal(*shape)), *weights, **attributes))


def gather(kind: str, shape: Shape, indices: Shape, axis: int) -> Case:
    g = Graph()
    x = g.input(g.normal(*shape))
    return g.case(g.op(kind, x, g.input(g.rng.integers(shape[axis], size=indices)), axis=axis))


def index_rows(g: Graph, sizes: Shape, rows: Shape) -> str:
    return g.input(np.stack([g.rng.integers(size, size=rows) for size in sizes], axis=-1))


def gather_nd(shape: Shape, rows: Shape, indexed: int, batch_dims: int = 0) -> Case:
    g = Graph()
    x = g.input(g.normal(*shape))
    indices = index_rows(g, shape[batch_dims : batch_dims + indexed], rows)
    return g.case(g.op("GatherND", x, indices, batch_dims=batch_dims))


def scatter_nd(shape: Shape, rows: int, indexed: int, reduction: str = "none") -> Case:
    g = Graph()
    x = g.input(g.normal(*shape))
    indices = index_rows(g, shape[:indexed], (rows,))
    updates = g.input(g.normal(rows, *shape[indexed:]))
    return g.case(g.op("ScatterND", x, indices, updates, reduction=reduction))


def scatter_elements(shape: Shape, updated: Shape, axis: int, reduction: str = "none") -> Case:
    g = Graph()
    x = g.input(g.normal(*shape))
    indices = g.input(g.rng.integers(shape[axis], size=updated))
    updates = g.input(g.normal(*updated))
    return g.case(g.op("ScatterElements", x, indices, updates, axis=axis, reduction=reduction))


def message_passing(nodes: int, edges: int, features: int) -> Case:
    """Sums each edge's message into its node, as PyTorch exports `scatter_add`."""
    g = Graph()
    x = g.input(g.normal(nodes, features))
    targets = g.input(g.rng.integers(nodes, size=(edges, 1)))
    indices = g.op("Expand", targets, integers(edges, features))
    messages = g.input(g.normal(edges, features))
    return g.case(g.op("ScatterElements", x, indices, messages, axis=0, reduction="add"))


def top_k(shape: Shape, k: int, axis: int = -1) -> Case:
    g = Graph()
    values = g.op("TopK", g.input(g.normal(*shape)), integers(k), axis=axis)
    g.nodes[-1].output.append("indices")
    return g.case(values, "indices")


def nonzero(shape: Shape, share: float, dtype: Any = np.bool_) -> Case:
    g = Graph()
    return g.case(g.op("NonZero", g.input((g.rng.random(shape) < share).astype(dtype))))


def suppression(boxes: int, classes: int, objects: int, most: int, passing: float) -> Case:
    """Boxes cluster around objects, and a share of the scores pass the threshold."""
    g = Graph()
    centres = g.rng.uniform(0, 640, (objects, 2))
    sizes = g.rng.uniform(20, 200, (objects, 2))
    which = g.rng.integers(objects, size=boxes)
    centres = centres[which] + g.normal(boxes, 2, scale=0.1) * sizes[which]
    sizes = sizes[which] * g.rng.uniform(0.8, 1.25, (boxes, 2))
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1)
    inputs = [
        g.input(corners[np.newaxis].astype(np.float32)),
        g.input(g.rng.random((1, classes, boxes), np.float32)),
    ]
    thresholds = [np.array([value], np.float32) for value in (0.5, 1 - passing)]
    return g.case(g.op("NonMaxSuppression", *inputs, integers(most), *thresholds))


ALL = 2**63 - 1

CASES: dict[str, Callable[[], Case]] = {
    "tile-queries": partial(unary, "Tile", (1, 300, 256), integers(8, 1, 1)),
    "tile-heads": partial(unary, "Tile", (1, 4, 1, 256, 64), integers(1, 1, 4, 1, 1)),
    "tile-anchors": partial(unary, "Tile", (1, 25200, 2), integers(1, 1, 3)),
    "tile-column": partial(unary, "Tile", (4, 900, 1), integers(1, 1, 80)),
    "depth_to_space-2": partial(unary, "DepthToSpace", (1, 256, 48, 48), blocksize=2, mode="CRD"),
    "depth_to_space-3": partial(unary, "DepthToSpace", (1, 9, 224, 224), blocksize=3, mode="CRD"),
    "depth_to_space-4": partial(unary, "DepthToSpace", (1, 48, 90, 160), blocksize=4),
    "depth_to_space-8": partial(unary, "DepthToSpace", (1, 64, 60, 80), blocksize=8),
    "space_to_depth-2": partial(unary, "SpaceToDepth", (1, 3, 416, 416), blocksize=2),
    "space_to_depth-small": partial(unary, "SpaceToDepth", (1, 64, 26, 26), blocksize=2),
    "space_to_depth-patches": partial(unary, "SpaceToDepth", (1, 3, 224, 224), blocksize=16),
    "gather-embedding": partial(gather, "Gather", (30522, 384), (4, 128), 0),
    "gather-short-rows": partial(gather, "Gather", (8400, 4), (8000,), 0),
    "gather-last-axis": partial(gather, "Gather", (256, 1024), (512,), 1),
    "gather-one-column": partial(gather, "Gather", (25200, 6), (), 1),
    "gather-few-columns": partial(gather, "Gather", (25200, 6), (4,), 1),
    "gather_elements-last-axis": partial(gather, "GatherElements", (12, 128, 512), (12, 128, 128), 2),
    "gather_elements-rows": partial(gather, "GatherElements", (1, 8400, 256), (1, 300, 256), 1),
    "gather_elements-experts": partial(gather, "GatherElements", (4096, 64), (4096, 4), 1),
    "gather_nd-elements": partial(gather_nd, (8, 128, 128), (20000,), 3),
    "gather_nd-pixels": partial(gather_nd, (128, 128, 32), (8192,), 2),
    "gather_nd-batched": partial(gather_nd, (8, 512, 256), (8, 80), 1, batch_dims=1),
    "scatter_elements-last-axis": partial(scatter_elements, (256, 512), (256, 128), 1),
    "scatter_elements-histogram": partial(scatter_elements, (1000,), (100000,), 0, "add"),
    "scatter_elements-max": partial(scatter_elements, (500, 64), (2000, 64), 0, "max"),
    "scatter_elements-messages": partial(message_passing, 2708, 10556, 16),
    "scatter_nd-elements": partial(scatter_nd, (8, 128, 128), 20000, 3),
    "scatter_nd-rows": partial(scatter_nd, (1024, 256), 128, 1),
    "scatter_nd-add-rows": partial(scatter_nd, (1000, 64), 5000, 1, "add"),
    "top_k-vocabulary": partial(top_k, (1, 151936), 50),
    "top_k-detections": partial(top_k, (1, 24000), 300),
    "top_k-experts": partial(top_k, (1024, 64), 8),
    "top_k-few-experts": partial(top_k, (4096, 8), 2),
    "top_k-best": partial(top_k, (128, 1000), 1),
    "top_k-sort": partial(top_k, (4, 5000), 5000),
    "top_k-channels": partial(top_k, (1, 21, 64, 64), 3, axis=1),
    "nonzero-sparse": partial(nonzero, (8400, 80), 0.002),
    "nonzero-mask": partial(nonzero, (1, 256, 256), 0.5),
    "nonzero-vector": partial(nonzero, (100000,), 0.1),
    "nonzero-floats": partial(nonzero, (64, 64, 32), 0.05, np.float32),
    "non_max_suppression-classes": partial(suppression, 8400, 80, 20, ALL, 0.001),
    "non_max_suppression-proposals": partial(suppression, 4000, 1, 400, ALL, 1),
    "non_max_suppression-first-100": partial(suppression, 25200, 1, 200, 100, 0.5),
    "non_max_suppression-ssd": partial(suppression, 1917, 90, 10, 100, 0.05),
}
