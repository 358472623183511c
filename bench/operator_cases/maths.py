"""Benchmark cases for element-wise maths and reductions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from graphs import Case, Graph

MAPS = {"tokens": (1, 128, 768), "image": (1, 64, 80, 80), "signal": (16_000,)}
RANGES = {"Asin": (-1, 1), "Acos": (-1, 1), "Atanh": (-0.99, 0.99), "Acosh": (1, 9)}
FUNCTIONS = ["Tan", "Atan", "Sinh", "Cosh", "Asinh", "Round", "Sign", *RANGES]
ACTIVATIONS = ["Mish", "Softsign", "Selu", "Celu"]

REDUCTIONS = ["ReduceL1", "ReduceSumSquare", "ReduceProd", "ReduceLogSum", "ReduceLogSumExp"]
AXES = {
    "rows": ((256, 1000), [1]),
    "short-rows": ((8192, 20), [1]),
    "channels": ((1, 64, 56, 56), [1]),
    "all": ((200_000,), [0]),
}


def function(op: str, shape: tuple[int, ...]) -> Case:
    g = Graph()
    x = g.rng.uniform(*RANGES.get(op, (-4, 4)), shape).astype(np.float32)
    return g.case(g.op(op, g.input(x)), atol=1e-6)


def reduction(op: str, shape: tuple[int, ...], axes: list[int]) -> Case:
    g = Graph()
    x = np.exp(g.normal(*shape, scale=0.01 if op == "ReduceProd" else 1))
    return g.case(g.op(op, g.input(x), np.array(axes)), rtol=1e-3)


def cumsum(shape: tuple[int, ...], axis: int, dtype: Any = np.float32) -> Case:
    g = Graph()
    x = g.rng.integers(0, 4, shape).astype(dtype)
    return g.case(g.op("CumSum", g.input(x), np.array(axis)))


CASES: dict[str, Callable[[], Case]] = {
    **{
        f"{op.lower()}-{name}": partial(function, op, shape)
        for op in FUNCTIONS + ACTIVATIONS
        for name, shape in MAPS.items()
    },
    **{
        f"reduce_{op.removeprefix('Reduce').lower()}-{name}": partial(reduction, op, *problem)
        for op in REDUCTIONS
        for name, problem in AXES.items()
    },
    "cumsum-rows": partial(cumsum, (64, 2000), 1),
    "cumsum-phase": partial(cumsum, (1, 24_000, 9), 1),
    "cumsum-columns": partial(cumsum, (4, 100, 152), 1),
    "cumsum-positions-i64": partial(cumsum, (64, 512), 1, np.int64),
    "cumsum-mask-i32": partial(cumsum, (100_000,), 0, np.int32),
}
