"""Benchmark cases for recurrent layers, Einsum and Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable

from graphs import Case

CASES: dict[str, Callable[[], Case]] = {}
