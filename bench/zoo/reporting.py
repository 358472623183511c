"""The zoo's results as tables, of neural, quantised and classical models, and a chart."""

from __future__ import annotations

import platform
import re
import statistics
import textwrap
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import report

CLASSICAL = "scikit-learn"
QUANTIZED = "quantised"
FAILURE_LENGTH = 300  # An exporter's message can run to pages.


@dataclass
class Result:
    """The times are in nanoseconds, one for each round. A model that fails has none."""

    weights: str
    error: float = 0.0
    ours: list[float] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)
    failure: str = ""
    peers_error: float | None = None  # Of a quantised model, whose errors are from its FP32 form.

    def ratio(self) -> float:
        return report.ratio(self.theirs, self.ours)


Results = dict[str, Result]
T = TypeVar("T")


def in_group(results: dict[str, T], group: str) -> dict[str, T]:
    return {name: result for name, result in results.items() if name.startswith(group)}


def neural(results: dict[str, T]) -> dict[str, T]:
    others = (CLASSICAL, QUANTIZED)
    return {name: result for name, result in results.items() if not name.startswith(others)}


def title() -> str:
    """Names the processor as Linux does."""
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return f"The zoo on {found[1] if found else platform.machine()}"


def cells(result: Result) -> list[str]:
    if result.failure:
        return [result.weights, "**fails**", "", "", ""]
    figures = ["", "", ""]
    if result.ours:
        medians = [statistics.median(times) for times in (result.ours, result.theirs)]
        figures = [*map(report.duration, medians), f"**{result.ratio():.2f}**"]
    if result.peers_error is not None:
        return [result.weights, f"{result.error:.3f} ({result.peers_error:.3f})", *figures]
    return [result.weights, f"{result.error:.0e}", *figures]


def table(heading: str, results: Results, error: str = "error") -> list[str]:
    rows = [[heading, "weights", error, "weft", "ONNX Runtime", "ratio"]]
    rows.append(["---"] * 2 + ["--:"] * 4)
    rows += [[name, *cells(result)] for name, result in results.items()]
    if ratios := [result.ratio() for result in results.values() if result.ours]:
        among = "" if len(ratios) == len(results) else f", of the {len(ratios)} that pass"
        for name, summarise in (("geometric mean", statistics.geometric_mean), ("worst", min)):
            rows.append([name + among, "", "", "", "", f"**{summarise(ratios):.2f}**"])
    return ["", *(f"| {' | '.join(row)} |" for row in rows)] if results else []


def text(results: Results, rounds: int) -> list[str]:
    failures = [
        f"- {name} fails: {textwrap.shorten(result.failure, FAILURE_LENGTH)}"
        for name, result in results.items()
        if result.failure
    ]
    return [
        f"One thread. Rounds: {rounds}. ONNX Runtime {version('onnxruntime')}. "
        f"Exported by PyTorch {version('torch')}.",
        f"{len(results) - len(failures)} of {len(results)} models run and agree. "
        "A ratio is ONNX Runtime's time over weft's.",
        *table("neural model", neural(results)),
        *table("quantised model", in_group(results, QUANTIZED), "from FP32 (in ONNX Runtime)"),
        *table("pipeline", in_group(results, CLASSICAL)),
        *(["", *failures] if failures else []),
    ]


def write(page: Path, lines: list[str], results: Results) -> None:
    """The chart, of the neural models, goes beside the page."""
    method = "Written by `./setup.sh zoo`: see the [method](../reference/zoo.md)."
    heading = [f"# {title()}", "", method, ""]
    times = {
        name: {"weft": result.ours, "ONNX Runtime": result.theirs}
        for name, result in neural(results).items()
        if result.ours
    }
    if times:
        chart = page.with_suffix(".svg")
        report.write_chart(times, title(), chart, peer="ONNX Runtime")
        heading += [f"![weft's speed over ONNX Runtime's]({chart.name})", ""]
    page.write_text("\n".join([*heading, *lines, ""]), encoding="utf-8")
