#!/usr/bin/env python3
"""Times weft and its peers in alternation, each in a process of its own, and prints the tables.

The first run installs the peers from conda-forge into build/peers, with micromamba.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import compile_time
import corpus

BUILD = corpus.ROOT / "build" / "compare"
PACKAGES = ["mkl-devel", "openblas", "onednn", "eigen", "onnxruntime-cpp"]
DEFAULT_CASES = r"^(matmul|rows/|conv/|mlp/batch)"

# For each case and library, the nanoseconds of each round.
Times = dict[str, dict[str, list[float]]]


@dataclass
class Program:
    """A Google Benchmark binary. Several ways to do one case are named CASE#WAY."""

    library: str
    binary: str
    environment: dict[str, str] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)

    def output(self, *flags: str) -> str:
        # OpenBLAS would take a forced core type over the one that it detects.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
        command = [str(BUILD / "bin" / self.binary), *flags]
        return subprocess.check_output(command, env=inherited | self.environment, text=True)

    def cases(self) -> list[str]:
        names = self.output("--benchmark_list_tests").split()
        return list(dict.fromkeys(re.sub(r"(#.*)?/real_time$", "", name) for name in names))

    def time(self, case: str, seconds: float) -> dict[str, Any]:
        """The record of the fastest way."""
        flags = [f"--benchmark_filter=^{case}(#.*)?/real_time$", f"--benchmark_min_time={seconds}"]
        report = json.loads(self.output(*flags, "--benchmark_format=json"))
        self.context = report["context"]
        for record in report["benchmarks"]:
            if record.get("error_occurred"):
                sys.exit(f"{self.library}, {record['name']}: {record['error_message']}")
        fastest: dict[str, Any] = min(report["benchmarks"], key=lambda record: record["real_time"])
        return fastest


def build(peers: Path) -> None:
    commands: list[list[str | Path]] = [
        [
            "cmake",
            "-S",
            corpus.ROOT,
            "-B",
            BUILD,
            f"-DWEFT_PEERS={peers}",
            "-DWEFT_BUILD_TESTS=OFF",
        ],
        ["cmake", "--build", BUILD, "--target", "bench", "-j", str(os.cpu_count())],
    ]
    if not peers.exists():
        commands.insert(
            0, ["micromamba", "create", "-y", "-p", peers, "-c", "conda-forge", *PACKAGES]
        )
    for command in commands:
        subprocess.run(command, check=True, stdout=sys.stderr)


def peer_programs(peers: Path, shared: dict[str, str]) -> list[Program]:
    wheel = Path(str(distribution("onnxruntime").locate_file("onnxruntime/capi")))
    runtimes = {
        "ONNX Runtime (conda-forge)": peers / "lib" / "libonnxruntime.so",
        "ONNX Runtime (PyPI)": next(wheel.glob("libonnxruntime.so.*")),
    }
    return [
        *(Program(n, f"peer-{n.lower()}", shared) for n in ("MKL", "OpenBLAS", "oneDNN", "Eigen")),
        *(
            Program(name, "peer-onnxruntime", shared | {"BENCH_ONNXRUNTIME": str(library)})
            for name, library in runtimes.items()
        ),
    ]


def measure(programs: list[Program], cases: list[str], rounds: int, seconds: float) -> Times:
    known = [(program, set(program.cases())) for program in programs]
    times: Times = {case: defaultdict(list) for case in cases}
    for case in cases:
        print(case, file=sys.stderr)
        for _ in range(rounds):
            for program, its_cases in known:
                if case in its_cases:
                    times[case][program.library].append(program.time(case, seconds)["real_time"])
    return times


def ratio(theirs: list[float], ours: list[float]) -> float:
    """Round by round, because a shared machine's speed changes from one second to the next."""
    return statistics.median(a / b for a, b in zip(theirs, ours, strict=True))


def duration(nanoseconds: float) -> str:
    scale, unit = next((s, u) for s, u in [(1e6, "ms"), (1e3, "µs"), (1, "ns")] if nanoseconds >= s)
    return f"{nanoseconds / scale:.3g} {unit}"


def family_table(family: str, times: Times) -> list[str]:
    """Each ratio is the peer's time over weft's."""
    peers = [name for name in next(iter(times.values())) if name != "weft"]
    lines = [
        f"| `{family}` | weft | {' | '.join(peers)} | best peer |",
        "| --- |" + " --: |" * (len(peers) + 2),
    ]
    against_best = []
    for case, row in times.items():
        ratios = {peer: ratio(row[peer], row["weft"]) for peer in peers if peer in row}
        against_best.append(min(ratios.values()))
        cells = " | ".join(f"{ratios[peer]:.2f}" if peer in ratios else "" for peer in peers)
        name = case.removeprefix(f"{family}/")
        ours = duration(statistics.median(row["weft"]))
        lines.append(f"| {name} | {ours} | {cells} | **{against_best[-1]:.2f}** |")
    if len(times) == 1:
        return lines
    summary = f"**{statistics.geometric_mean(against_best):.2f}**, worst {min(against_best):.2f}"
    return [*lines, "| geometric mean |" + " |" * (len(peers) + 1) + f" {summary} |"]


def ceilings(seconds: float) -> str:
    program = Program("ceilings", "bench-ceilings")
    rate = program.time("ceiling/multiply-add", seconds)["FLOP/s"] / 1e9
    copies = []
    for size in ("512KiB", "64MiB"):
        speed = program.time(f"ceiling/copy-{size}", seconds)["bytes_per_second"] / 1e9
        copies.append(f"{speed:.0f} GB/s at {size}")
    return f"One core: {rate:.0f} GFLOP/s; a copy reads and writes {' and '.join(copies)}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", default=DEFAULT_CASES, help="a regular expression")
    parser.add_argument("--threads", default="1")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=0.05, help="for each timing")
    parser.add_argument("--peers", type=Path, default=corpus.ROOT / "build" / "peers")
    parser.add_argument("--compile-time", action="store_true", help="measure that as well")
    arguments = parser.parse_args()
    peers = arguments.peers.resolve()
    build(peers)

    shared = dict.fromkeys(
        ("BENCH_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), arguments.threads
    )
    shared["BENCH_CORPUS"] = str(BUILD / "corpus")
    ours = [Program("weft", binary, shared) for binary in ("bench-kernels", "bench-model")]
    cases = [
        case for program in ours for case in program.cases() if re.search(arguments.cases, case)
    ]
    (BUILD / "corpus").mkdir(exist_ok=True)
    corpus.write_missing(cases, BUILD / "corpus")
    theirs = peer_programs(peers, shared)
    contested = {case for program in theirs for case in program.cases()}
    cases = [case for case in cases if case in contested]
    if not cases:
        sys.exit("no case that a peer has matches")
    times = measure(ours + theirs, cases, arguments.rounds, arguments.seconds)

    machine = next(program.context for program in ours if program.context)
    versions = ", ".join(f"{p.library} {p.context['version']}" for p in theirs if p.context)
    print(f"{machine['processor']}, {machine['instruction_set']}; threads: {arguments.threads}.")
    print(f"Compiler {machine['compiler']}. {versions}.\n{ceilings(arguments.seconds)}")
    for family in dict.fromkeys(case.split("/")[0] for case in cases):
        members = {case: row for case, row in times.items() if case.startswith(f"{family}/")}
        print("", *family_table(family, members), sep="\n")
    if arguments.compile_time:
        folders = [corpus.ROOT / "include", peers / "include" / "eigen3"]
        print("", *compile_time.table(folders, arguments.rounds), sep="\n")


if __name__ == "__main__":
    main()
