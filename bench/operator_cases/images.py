"""Benchmark cases for resampling images."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from graphs import Case, Graph


def resize(shape: tuple[int, ...], sizes: tuple[int, ...], **attributes: Any) -> Case:
    g = Graph()
    return g.case(g.op("Resize", g.input(g.normal(*shape)), "", "", np.array(sizes), **attributes))


def warp(shape: tuple[int, int, int, int], **attributes: Any) -> Case:
    """Each pixel moves a little, as under optical flow."""
    g = Graph()
    batch, _, height, width = shape
    still = np.stack(np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)), axis=-1)
    grid = (still + g.normal(batch, height, width, 2, scale=0.02)).astype(np.float32)
    return g.case(g.op("GridSample", g.input(g.normal(*shape)), g.input(grid), **attributes))


def deformable_attention() -> Case:
    """Eight heads, and four points for each of 300 queries."""
    g = Graph()
    points = g.rng.uniform(-1, 1, (8, 300, 4, 2)).astype(np.float32)
    return g.case(g.op("GridSample", g.input(g.normal(8, 32, 40, 40)), g.input(points)))


def roi_align(side: int, regions: int, bins: int, sampling_ratio: int) -> Case:
    g = Graph()
    corners = g.rng.uniform(0, side / 2, (regions, 2))
    rois = np.hstack([corners, corners + g.rng.uniform(4, side / 2, (regions, 2))])
    operands = (g.normal(1, 256, side, side), rois.astype(np.float32), np.zeros(regions, np.int64))
    attributes = {"output_height": bins, "output_width": bins, "sampling_ratio": sampling_ratio}
    case = g.case(g.op("RoiAlign", *map(g.input, operands), **attributes))
    case.model.opset_import[0].version = 21  # ONNX Runtime lacks the RoiAlign of opset 22.
    return case


CASES: dict[str, Callable[[], Case]] = {
    "resize-nearest-2x": partial(
        resize,
        (1, 128, 40, 40),
        (1, 128, 80, 80),
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    ),
    "resize-linear-2x": partial(resize, (1, 64, 64, 64), (1, 64, 128, 128), mode="linear"),
    "resize-cubic": partial(resize, (1, 384, 37, 37), (1, 384, 16, 16), mode="cubic"),
    "resize-antialias": partial(
        resize, (1, 3, 480, 640), (1, 3, 224, 224), mode="linear", antialias=1
    ),
    "resize-linear-1d": partial(resize, (1, 80, 400), (1, 80, 1500), mode="linear"),
    "grid_sample-rgb": partial(warp, (1, 3, 256, 256), padding_mode="border"),
    "grid_sample-features": partial(warp, (1, 64, 96, 128), align_corners=1),
    "grid_sample-cubic": partial(warp, (1, 16, 64, 64), mode="cubic", padding_mode="reflection"),
    "grid_sample-points": deformable_attention,
    "roi_align-boxes": partial(roi_align, 50, 200, 7, 2),
    "roi_align-masks": partial(roi_align, 100, 30, 14, 2),
    "roi_align-adaptive": partial(roi_align, 50, 100, 7, 0),
}
