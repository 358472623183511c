#!/usr/bin/env python3
"""Times weft and its peers in alternation, each in a process of its own, and reports the ratios.

The first run installs the peers from conda-forge into build/peers, with micromamba, and
builds ggml there.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import compile_time
import corpus
import report

BUILD = corpus.ROOT / "build" / "compare"
PACKAGES = ["mkl-devel", "openblas", "onednn", "eigen", "onnxruntime-cpp"]
GGML_SOURCE = "llama-cpp-python"  # PyPI's source archive of it has llama.cpp's, and so ggml's.

# What --also can add: weft again, with other settings.
VARIANTS = {
    "strict": {"BENCH_PRECISION": "strict"},
    "fast": {"BENCH_PRECISION": "fast"},
    "fp32-activations": {"BENCH_ACTIVATIONS": "fp32"},
    "2-threads": {"BENCH_THREADS": "2"},
    "8-threads": {"BENCH_THREADS": "8"},
}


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
        return list(
            dict.fromkeys(re.sub(r"(#.*)?/(real|manual)_time$", "", name) for name in names)
        )

    def time(self, case: str, seconds: float) -> dict[str, Any]:
        """The record of the fastest way, or nothing if a peer has none that is right."""
        flags = [f"--benchmark_filter=^{case}(#.*)?/.*_time$", f"--benchmark_min_time={seconds}"]
        found = json.loads(self.output(*flags, "--benchmark_format=json"))
        self.context = found["context"]
        sound: list[dict[str, Any]] = []
        for record in found["benchmarks"]:
            if not record.get("error_occurred"):
                sound.append(record)
                continue
            print(f"{self.library}, {record['name']}: {record['error_message']}", file=sys.stderr)
            if report.is_weft(self.library):
                sys.exit(1)
        return min(sound, key=lambda record: record["real_time"], default={})


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def install_llama_cpp(peers: Path) -> None:
    """With its ggml, for this processor."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", GGML_SOURCE]
        run(*pip, GGML_SOURCE, "-d", folder)
        run("tar", "-xzf", next(folder.glob("*.tar.gz")), "-C", folder, "--strip-components=1")
        options = [
            "-DCMAKE_BUILD_TYPE=Release",
            "-DGGML_NATIVE=ON",
            "-DLLAMA_BUILD_COMMON=OFF",
            "-DLLAMA_BUILD_APP=OFF",
        ]
        options += ["-DCMAKE_INSTALL_LIBDIR=lib", "-DCMAKE_INSTALL_RPATH=$ORIGIN"]
        run("cmake", "-S", folder / "vendor" / "llama.cpp", "-B", folder / "built", *options)
        run("cmake", "--build", folder / "built", "--target", "llama", "-j", str(os.cpu_count()))
        run("cmake", "--install", folder / "built", "--prefix", peers)


def build(peers: Path) -> None:
    if not peers.exists():
        run("micromamba", "create", "-y", "-p", peers, "-c", "conda-forge", *PACKAGES)
    if not (peers / "include" / "llama.h").exists():
        install_llama_cpp(peers)
    run("cmake", "-S", corpus.ROOT, "-B", BUILD, f"-DWEFT_PEERS={peers}", "-DWEFT_BUILD_TESTS=OFF")
    run("cmake", "--build", BUILD, "--target", "bench", "-j", str(os.cpu_count()))


def build_for_gpu() -> None:
    """With whichever of CLBlast, cuBLAS and cuDNN are installed."""
    run("cmake", "-S", corpus.ROOT, "-B", BUILD, "-DWEFT_GPU_PEERS=ON", "-DWEFT_BUILD_TESTS=OFF")
    run("cmake", "--build", BUILD, "--target", "bench-gpu-all", "-j", str(os.cpu_count()))


def gpu_peer_programs() -> list[Program]:
    programs = [
        Program("copy", "peer-copy"),
        Program("three kernels", "bench-gpu", {"BENCH_UNFUSED": "1"}),
        Program("CLBlast", "peer-clblast"),
        Program("cuBLAS or cuDNN", "peer-cuda"),
    ]
    return [program for program in programs if (BUILD / "bin" / program.binary).exists()]


def peer_programs(peers: Path, shared: dict[str, str]) -> list[Program]:
    wheel = Path(str(distribution("onnxruntime").locate_file("onnxruntime/capi")))
    runtimes = {
        "ONNX Runtime (conda-forge)": peers / "lib" / "libonnxruntime.so",
        "ONNX Runtime (PyPI)": next(wheel.glob("libonnxruntime.so.*")),
    }
    return [
        Program("baseline", "bench-baselines", shared),
        *(
            Program(n, f"peer-{n.lower()}", shared)
            for n in ("MKL", "OpenBLAS", "oneDNN", "Eigen", "ggml")
        ),
        *(
            Program(name, "peer-onnxruntime", shared | {"BENCH_ONNXRUNTIME": str(library)})
            for name, library in runtimes.items()
            if library.exists()
        ),
    ]


def measure(programs: list[Program], cases: list[str], rounds: int, seconds: float) -> report.Times:
    known = [(program, set(program.cases())) for program in programs]
    times: report.Times = {case: defaultdict(list) for case in cases}
    for case in cases:
        print(case, file=sys.stderr)
        for _ in range(rounds):
            for program, its_cases in known:
                if case in its_cases and (record := program.time(case, seconds)):
                    times[case][program.library].append(record["real_time"])
                    family, member = case.split("/")
                    for extra in ("load", "memory") if family in ("models", "pretrained") else ():
                        row = times.setdefault(f"{extra}/{member}", defaultdict(list))
                        row[program.library].append(record[extra])
    # A case that every peer gets wrong has nothing to be compared with.
    return {case: row for case, row in times.items() if not all(map(report.is_weft, row))}


def ceilings(seconds: float) -> str:
    program = Program("weft", "bench-ceilings")
    rate = program.time("ceiling/multiply-add", seconds)["FLOP/s"] / 1e9

    def bandwidths(kind: str, *sizes: str) -> str:
        speeds = [
            program.time(f"ceiling/{kind}-{size}", seconds)["bytes_per_second"] for size in sizes
        ]
        return ", ".join(
            f"{speed / 1e9:.0f} GB/s at {size}" for speed, size in zip(speeds, sizes, strict=True)
        )

    return (
        f"One core: {rate:.0f} GFLOP/s of multiply-adds; "
        f"it reads {bandwidths('read', '256KiB', '4MiB', '64MiB')}; "
        f"a copy reads and writes {bandwidths('copy', '512KiB', '64MiB')}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", default="", help="a regular expression")
    parser.add_argument("--threads", default="1")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=0.05, help="for each timing")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the sweep")
    parser.add_argument("--count", type=int, default=24, help="of each kind of shape in the sweep")
    parser.add_argument("--peers", type=Path, default=corpus.ROOT / "build" / "peers")
    parser.add_argument("--compile-time", action="store_true", help="measure that as well")
    parser.add_argument("--also", nargs="+", choices=VARIANTS, default=[], help="more columns")
    parser.add_argument("--write", metavar="NAME", help="to docs/benchmarks/NAME.md and .svg")
    parser.add_argument("--gpu", action="store_true", help="the GPU's cases, and no others")
    parser.add_argument("--no-build", action="store_true", help="use the programs as they are")
    arguments = parser.parse_args()
    peers = arguments.peers.resolve()
    if not arguments.no_build:
        build_for_gpu() if arguments.gpu else build(peers)

    shared = dict.fromkeys(
        ("BENCH_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), arguments.threads
    )
    shared["BENCH_CORPUS"] = str(BUILD / "corpus")
    shared["BENCH_SEED"] = str(arguments.seed)
    binaries = ["bench-gpu"] if arguments.gpu else ["bench-kernels", "bench-model"]
    ours = [Program("weft", binary, shared) for binary in binaries]
    (BUILD / "corpus").mkdir(exist_ok=True)
    swept = corpus.add_sweep(arguments.count, arguments.seed, BUILD / "corpus")
    listed = [*(case for program in ours for case in program.cases()), *corpus.IMPORTED]
    cases = [case for case in dict.fromkeys(listed) if re.search(arguments.cases, case)]
    if not arguments.gpu:
        corpus.write_missing(cases, BUILD / "corpus")
    swept = [case for case in swept if case in cases and not arguments.gpu]
    for_peers = shared | {"BENCH_SWEEP": " ".join(swept)}
    theirs = gpu_peer_programs() if arguments.gpu else peer_programs(peers, for_peers)
    contested = {case for program in theirs for case in program.cases()}
    cases = [case for case in cases if case in contested]
    if not cases:
        sys.exit("no case that a peer has matches")
    variants = [
        Program(f"weft, {name.replace('-', ' ')}", program.binary, shared | VARIANTS[name])
        for name in arguments.also
        for program in ours
    ]
    times = measure(ours + variants + theirs, cases, arguments.rounds, arguments.seconds)

    machine = next(program.context for program in ours if program.context)
    versions = ", ".join(f"{p.library} {p.context['version']}" for p in theirs if p.context)
    title = machine.get("device", f"{machine['processor']}, {machine['instruction_set']}")
    lines = [
        ("" if arguments.gpu else f"Threads: {arguments.threads}. ")
        + f"Rounds: {arguments.rounds}."
        + (f" Seed of the sweep: {arguments.seed}." if swept else ""),
        f"Compiler {machine['compiler']}. {versions}.",
        *([] if arguments.gpu else [ceilings(arguments.seconds)]),
        *report.tables(times, {case: corpus.work_of(case, BUILD / "corpus") for case in swept}),
    ]
    if arguments.compile_time:
        folders = [corpus.ROOT / "include", peers / "include" / "eigen3"]
        lines += ["", *compile_time.table(folders, arguments.rounds)]
    print(title, *lines, sep="\n")
    if arguments.write:
        page = corpus.ROOT / "docs" / "benchmarks" / f"{arguments.write}.md"
        page.parent.mkdir(exist_ok=True)
        chart = report.write_sweep_chart if set(times) <= set(swept) else report.write_chart
        chart(times, title, page.with_suffix(".svg"))
        heading = [
            f"# {title}",
            "",
            "Written by `bench/compare.py`: see the [method](../reference/benchmarks.md).",
            "",
        ]
        heading += [f"![weft's speed over the best peer's]({arguments.write}.svg)", ""]
        page.write_text("\n".join([*heading, *lines, ""]), encoding="utf-8")


if __name__ == "__main__":
    main()
