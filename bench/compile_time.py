"""What it costs to compile a program that includes and calls only matmul, in weft and in Eigen."""

from __future__ import annotations

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "compile_time"


def build(name: str, flags: list[str]) -> tuple[float, int]:
    """The seconds to compile and link one program, and its stripped size in bytes."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program")
        start = time.perf_counter()
        source = PROGRAMS / f"{name}.cpp"
        subprocess.run(
            ["c++", "-std=c++20", "-O2", "-s", *flags, source, "-o", program], check=True
        )
        seconds = time.perf_counter() - start
        subprocess.run([program], check=True)
        return seconds, program.stat().st_size


def table(include_folders: list[Path], rounds: int) -> list[str]:
    lines = [
        "| flags | weft, s | Eigen, s | ratio | weft adds, KB | Eigen adds, KB |",
        "| --- | --: | --: | --: | --: | --: |",
    ]
    for target in ([], ["-march=native"]):
        flags = [*target, *(f"-I{folder}" for folder in include_folders)]
        _, empty = build("empty", flags)
        runs = [(build("weft", flags), build("eigen", flags)) for _ in range(rounds)]
        ratio = statistics.median(eigen[0] / weft[0] for weft, eigen in runs)
        ours, theirs = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
        added = " | ".join(f"{(size - empty) / 1000:.0f}" for _, size in runs[0])
        name = " ".join(["-O2", *target])
        lines.append(f"| `{name}` | {ours:.2f} | {theirs:.2f} | {ratio:.2f} | {added} |")
    return lines
