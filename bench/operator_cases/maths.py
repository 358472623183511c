"""Benchmark cases for element-wise maths and reductions."""

from __future__ import annotations

from collections.abc import Callable

from graphs import Case

CASES: dict[str, Callable[[], Case]] = {}
