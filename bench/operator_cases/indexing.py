"""Benchmark cases for moving and selecting elements."""

from __future__ import annotations

from collections.abc import Callable

from graphs import Case

CASES: dict[str, Callable[[], Case]] = {}
